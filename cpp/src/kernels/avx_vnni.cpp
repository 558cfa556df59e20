// Intel's laptops and desktops since Alder Lake: AVX2 with VNNI's dot product.
#ifdef __x86_64__

#include "kernels/generic/avx2_vectors.hpp"

namespace vinostream::kernels {
namespace {

constexpr const char* kName = "avx_vnni";
constexpr bool kDotProducts = true;
constexpr bool kWordProducts = true;
constexpr bool kSignedWeights = false;
constexpr int kTileRows = 4;
constexpr int kTileStrips = 1;

Ints dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
#ifdef SIMDE_VERSION
    return (Ints)_mm256_dpbusd_epi32((__m256i)sums, (__m256i)unsigned_bytes, (__m256i)signed_bytes);
#else
    // Around the intrinsic, GCC 12 copies every sum to another register and back.
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(unsigned_bytes), "x"(signed_bytes));
    return sums;
#endif
}

Ints dot_words(Ints sums, Ints a, Ints b) {
#ifdef SIMDE_VERSION
    return sums + (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
#endif
}

Ints widen(Ints sums) {
    return sums;
}

}  // namespace
}  // namespace vinostream::kernels

#include "kernels/generic/table.hpp"

const vinostream::kernels::Kernels vinostream::kernels::kAvxVnni = kTable;

#endif
