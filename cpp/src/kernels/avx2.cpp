#ifdef __x86_64__

#include "kernels/generic/avx2_vectors.hpp"

namespace vinostream::kernels {
namespace {

constexpr const char* kName = "avx2";
constexpr bool kDotProducts = false;
constexpr bool kWordProducts = true;
constexpr bool kSignedWeights = false;
// 8 sums keep the multipliers busy. 12 would fit the registers, but are no faster.
constexpr int kTileRows = 4;
constexpr int kTileStrips = 1;

Ints dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
    sums = (Ints)_mm256_add_epi16((__m256i)sums, _mm256_maddubs_epi16((__m256i)unsigned_bytes, (__m256i)signed_bytes));
    asm("" : "+x"(sums));  // or the compiler turns the chain of sums into a tree that outgrows the registers
    return sums;
}

Ints dot_words(Ints sums, Ints a, Ints b) {
    sums += (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    asm("" : "+x"(sums));
    return sums;
}

Ints widen(Ints sums) {
    return (Ints)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}

}  // namespace
}  // namespace vinostream::kernels

#include "kernels/generic/table.hpp"

const vinostream::kernels::Kernels vinostream::kernels::kAvx2 = kTable;

#endif
