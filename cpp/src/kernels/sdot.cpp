// Arm with the dot product of version 8.2: Graviton 2, Raspberry Pi 5, Apple's cores, and all since.
#ifdef __aarch64__

#include <arm_neon.h>

#include "kernels/kernels.hpp"

namespace vinostream::kernels {
namespace {

constexpr const char* kName = "sdot";
constexpr bool kDotProducts = true;
constexpr bool kWordProducts = false;
constexpr bool kSignedWeights = true;
constexpr int kLanes = 4;
constexpr int kRegisters = 32;
constexpr int kTileRows = 3;
constexpr int kTileStrips = 1;

using Floats = float __attribute__((vector_size(16)));
using Ints = std::int32_t __attribute__((vector_size(16)));

Floats fma(Floats a, Floats b, Floats c) {
    return vfmaq_f32(c, a, b);
}

Floats sqrt(Floats x) {
    return vsqrtq_f32(x);
}

Floats max(Floats a, Floats b) {
    return a > b ? a : b;
}

Floats min(Floats a, Floats b) {
    return a < b ? a : b;
}

Ints nearest(Floats x) {
    return vcvtnq_s32_f32(x);
}

Ints load_words(const void* source) {
    return (Ints)vmovl_u16(vld1_u16(static_cast<const std::uint16_t*>(source)));
}

Ints load_bytes(const void* source) {
    std::uint32_t four;
    __builtin_memcpy(&four, source, sizeof four);
    return (Ints)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
}

void store_bytes(void* out, const Ints* four) {
    const int16x8_t low = vuzp1q_s16((int16x8_t)four[0], (int16x8_t)four[1]);
    const int16x8_t high = vuzp1q_s16((int16x8_t)four[2], (int16x8_t)four[3]);
    vst1q_s8(static_cast<std::int8_t*>(out), vuzp1q_s8((int8x16_t)low, (int8x16_t)high));
}

Floats load_halves(const void* source) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(static_cast<const std::uint16_t*>(source))));
}

void store_halves(std::uint16_t* out, Floats x) {
    vst1_u16(out, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

Ints dot(Ints sums, Ints weights, Ints activations) {
    return vdotq_s32(sums, (int8x16_t)weights, (int8x16_t)activations);
}

Ints widen(Ints sums) {
    return sums;
}

}  // namespace
}  // namespace vinostream::kernels

#include "kernels/generic/table.hpp"

const vinostream::kernels::Kernels vinostream::kernels::kSdot = kTable;

#endif
