#ifdef __x86_64__

#ifndef SIMDE_VERSION  // a test runs this file on any CPU, through SIMDe
#include <immintrin.h>
#endif

#include "kernels/kernels.hpp"

namespace vinostream::kernels {
namespace {

constexpr const char* kName = "avx512";
constexpr bool kDotProducts = true;
constexpr bool kWordProducts = true;
constexpr bool kSignedWeights = false;
constexpr int kLanes = 16;
constexpr int kRegisters = 32;
// 12 integer sums hide the latency of two multipliers, and leave room in the registers for their 12 totals.
constexpr int kTileRows = 6;
constexpr int kTileStrips = 2;

using Floats = float __attribute__((vector_size(64)));
using Ints = std::int32_t __attribute__((vector_size(64)));

Floats fma(Floats a, Floats b, Floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

Floats sqrt(Floats x) {
    return _mm512_sqrt_ps(x);
}

Floats max(Floats a, Floats b) {
    return _mm512_max_ps(a, b);
}

Floats min(Floats a, Floats b) {
    return _mm512_min_ps(a, b);
}

Ints nearest(Floats x) {
    return (Ints)_mm512_cvtps_epi32(x);
}

Ints load_words(const void* source) {
    return (Ints)_mm512_cvtepu16_epi32(_mm256_loadu_si256(static_cast<const __m256i*>(source)));
}

Ints load_bytes(const void* source) {
    return (Ints)_mm512_cvtepu8_epi32(_mm_loadu_si128(static_cast<const __m128i*>(source)));
}

void store_bytes(void* out, const Ints* four) {
    const __m512i bytes = _mm512_packs_epi16(_mm512_packs_epi32((__m512i)four[0], (__m512i)four[1]),
                                             _mm512_packs_epi32((__m512i)four[2], (__m512i)four[3]));
    const Ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    _mm512_storeu_si512(out, _mm512_permutexvar_epi32((__m512i)order, bytes));
}

Floats load_halves(const void* source) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i*>(source)));
}

inline void store_halves(std::uint16_t* out, Floats x) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

Ints dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
#ifdef SIMDE_VERSION
    return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)unsigned_bytes, (__m512i)signed_bytes);
#else
    // Around the intrinsic, GCC 12 copies every sum to another register and back.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
#endif
}

Ints dot_words(Ints sums, Ints a, Ints b) {
#ifdef SIMDE_VERSION
    return sums + (Ints)simde_mm512_madd_epi16((__m512i)a, (__m512i)b);
#else
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
#endif
}

Ints widen(Ints sums) {
    return sums;
}

}  // namespace
}  // namespace vinostream::kernels

#include "kernels/generic/table.hpp"

const vinostream::kernels::Kernels vinostream::kernels::kAvx512 = kTable;

#endif
