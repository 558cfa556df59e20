// For any CPU: 128-bit vectors of the compiler's, which become NEON or SSE2.

#include "kernels/kernels.hpp"

namespace vinostream::kernels {
namespace {

constexpr const char* kName = "portable";
constexpr bool kDotProducts = false;
constexpr bool kWordProducts = false;
constexpr bool kSignedWeights = false;
constexpr int kLanes = 4;
constexpr int kRegisters = 16;
constexpr int kTileRows = 2;
constexpr int kTileStrips = 1;

using Floats = float __attribute__((vector_size(16)));
using Ints = std::int32_t __attribute__((vector_size(16)));
using Shorts = std::int16_t __attribute__((vector_size(16)));
using Words = std::uint16_t __attribute__((vector_size(16)));

Floats fma(Floats a, Floats b, Floats c) {
    return a * b + c;
}

Floats sqrt(Floats x) {
    for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
}

Floats max(Floats a, Floats b) {
    return a > b ? a : b;
}

Floats min(Floats a, Floats b) {
    return a < b ? a : b;
}

// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
Ints nearest(Floats x) {
    return (Ints)(x + 0x1.8p23f) - 0x4b400000;
}

template <class T>
Ints load_widened(const void* source) {
    T values[kLanes];
    __builtin_memcpy(values, source, sizeof values);
    return Ints{values[0], values[1], values[2], values[3]};
}

Ints load_words(const void* source) {
    return load_widened<std::uint16_t>(source);
}

Ints load_bytes(const void* source) {
    return load_widened<std::uint8_t>(source);
}

void store_bytes(void* out, const Ints* four) {
    for (int i = 0; i < 4 * kLanes; ++i) static_cast<std::uint8_t*>(out)[i] = four[i / kLanes][i % kLanes];
}

// The two formats' exponents differ by 112, so one product converts subnormal numbers too.
Floats load_halves(const void* source) {
    const Ints halves = load_widened<std::int16_t>(source);
    const Ints magnitude = (Ints)((Floats)((halves & 0x7fff) << 13) * 0x1p112f);
    const Ints not_finite = ((halves & 0x7c00) == 0x7c00) & 0x7f800000;
    return (Floats)(magnitude | not_finite | (halves & INT32_MIN));
}

void store_halves(std::uint16_t* out, Floats x) {
    const Ints magnitude = (Ints)(x * 0x1p-112f) & INT32_MAX;
    const Ints halves = ((magnitude + 0xfff + ((magnitude >> 13) & 1)) >> 13) | (((Ints)x >> 16) & 0x8000);
    for (int lane = 0; lane < kLanes; ++lane) out[lane] = halves[lane];
}

Ints dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
    const Words left = (Words)unsigned_bytes;
    const Shorts even = (Shorts)((Words)signed_bytes << 8) >> 8, odd = (Shorts)signed_bytes >> 8;
    return (Ints)((Words)sums + (left & 255) * (Words)even + (left >> 8) * (Words)odd);
}

Ints widen(Ints sums) {
    return ((sums << 16) >> 16) + (sums >> 16);
}

}  // namespace
}  // namespace vinostream::kernels

#include "kernels/generic/table.hpp"

const vinostream::kernels::Kernels vinostream::kernels::kPortable = kTable;
