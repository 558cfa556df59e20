#pragma once

#ifndef SIMDE_VERSION  // a test runs the AVX-VNNI kernels on any CPU, through SIMDe
#include <immintrin.h>
#endif

#include "kernels/kernels.hpp"

// The words that AVX2 and AVX-VNNI share. table.hpp lists them.
namespace vinostream::kernels {
namespace {

constexpr int kLanes = 8;
constexpr int kRegisters = 16;

using Floats = float __attribute__((vector_size(32)));
using Ints = std::int32_t __attribute__((vector_size(32)));

Floats fma(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

Floats sqrt(Floats x) {
    return _mm256_sqrt_ps(x);
}

Floats max(Floats a, Floats b) {
    return _mm256_max_ps(a, b);
}

Floats min(Floats a, Floats b) {
    return _mm256_min_ps(a, b);
}

Ints nearest(Floats x) {
    return (Ints)_mm256_cvtps_epi32(x);
}

Ints load_words(const void* source) {
    return (Ints)_mm256_cvtepu16_epi32(_mm_loadu_si128(static_cast<const __m128i*>(source)));
}

Ints load_bytes(const void* source) {
    return (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(source)));
}

void store_bytes(void* out, const Ints* four) {
    const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)four[0], (__m256i)four[1]),
                                             _mm256_packs_epi32((__m256i)four[2], (__m256i)four[3]));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256(static_cast<__m256i*>(out), _mm256_permutevar8x32_epi32(bytes, order));
}

Floats load_halves(const void* source) {
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(source)));
}

inline void store_halves(std::uint16_t* out, Floats x) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace
}  // namespace vinostream::kernels
