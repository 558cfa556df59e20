// The AVX-512 kernels on SIMDe's intrinsics, so that they are tested on every x86 machine.
#ifdef __x86_64__

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/packs.h>
#include <simde/x86/avx512/permutexvar.h>
#include <simde/x86/avx512/sqrt.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/f16c.h>

#include <array>
#include <bit>
#include <cstdint>

// SIMDe 0.7 lacks the conversions at this width. Each is its AVX2 form, twice.
namespace {

template <class Half, class Whole, class Convert>
auto by_halves(Whole whole, Convert convert) {
    const auto halves = std::bit_cast<std::array<Half, 2>>(whole);
    return std::array{convert(halves[0]), convert(halves[1])};
}

__m256i widen_eight_bytes(std::int64_t bytes) {
    return simde_mm256_cvtepu8_epi32(simde_mm_cvtsi64_si128(bytes));
}

__m128i round_to_halves(__m256 x) {
    return simde_mm256_cvtps_ph(x, SIMDE_MM_FROUND_TO_NEAREST_INT);
}

}  // namespace

#define _mm512_cvtps_epi32(x) std::bit_cast<__m512i>(by_halves<__m256>(x, simde_mm256_cvtps_epi32))
#define _mm512_cvtepu8_epi32(x) std::bit_cast<__m512i>(by_halves<std::int64_t>(x, widen_eight_bytes))
#define _mm512_cvtepu16_epi32(x) std::bit_cast<__m512i>(by_halves<__m128i>(x, simde_mm256_cvtepu16_epi32))
#define _mm512_cvtph_ps(x) std::bit_cast<__m512>(by_halves<__m128i>(x, simde_mm256_cvtph_ps))
#define _mm512_cvtps_ph(x, rounding) std::bit_cast<__m256i>(by_halves<__m256>(x, round_to_halves))

#define kAvx512 kEmulatedAvx512
#include "kernels/avx512.cpp"

#endif
