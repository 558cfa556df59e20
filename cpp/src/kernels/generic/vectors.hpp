#pragma once

// Loads, loops and elementary functions on an instruction set's vectors.

#define VINOSTREAM_UNROLL _Pragma("GCC unroll 16")

namespace vinostream::kernels {
namespace {

using std::size_t;

using Bytes = std::uint8_t __attribute__((vector_size(sizeof(Ints))));
using Words = std::uint16_t __attribute__((vector_size(sizeof(Ints))));

constexpr float kInfinity = __builtin_inff();
constexpr float kLog2e = 1.44269504f;
constexpr size_t kCacheLine = 64;

constexpr size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

template <class T = Floats>
T load(const void* source) {
    T value;
    __builtin_memcpy(&value, source, sizeof value);
    return value;
}

template <class T>
void store(void* out, T value) {
    __builtin_memcpy(out, &value, sizeof value);
}

/// For short rows that lie far apart, which the processor doesn't foresee.
void prefetch(const float* values, size_t count) {
    for (size_t i = 0; i < count; i += kCacheLine / sizeof(float)) __builtin_prefetch(values + i);
}

const float* advanced(const float* values, size_t offset) {
    return values ? values + offset : nullptr;
}

Floats splat(float value) {
    return value - Floats{};
}

/// Four bytes, in every lane.
Ints splat_bytes(const void* source) {
    return load<std::int32_t>(source) - Ints{};
}

Floats load_bfloats(const void* source) {
    return (Floats)(load_words(source) << 16);
}

Floats to_floats(Ints x) {
    return __builtin_convertvector(x, Floats);
}

Floats abs(Floats x) {
    return (Floats)((Ints)x & INT32_MAX);
}

Floats clamp(Floats x, float low, float high) {
    return min(max(x, splat(low)), splat(high));
}

Ints lane_numbers() {
    static constexpr std::int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load<Ints>(kNumbers);
}

/// Swaps the lanes whose numbers differ in the bit `distance`.
[[gnu::always_inline]] inline Floats partners(Floats x, int distance) {
    Floats swapped;
    VINOSTREAM_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) swapped[lane] = x[lane ^ distance];
    return swapped;
}

/// The lanes of `a` and `b` in turn, from the lane `First` of each.
template <int First, int... Lane>
[[gnu::always_inline]] inline Floats interleave(Floats a, Floats b) {
    if constexpr (sizeof...(Lane) == kLanes)
        return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * kLanes)...);
    else
        return interleave<First, Lane..., sizeof...(Lane)>(a, b);
}

/// Transposes kLanes vectors, as rounds of a perfect shuffle.
[[gnu::always_inline]] inline void transpose(Floats* x) {
    VINOSTREAM_UNROLL
    for (int round = 1; round < kLanes; round *= 2) {
        Floats shuffled[kLanes];
        VINOSTREAM_UNROLL
        for (int v = 0; v < kLanes / 2; ++v) {
            shuffled[2 * v] = interleave<0>(x[v], x[v + kLanes / 2]);
            shuffled[2 * v + 1] = interleave<kLanes / 2>(x[v], x[v + kLanes / 2]);
        }
        VINOSTREAM_UNROLL
        for (int v = 0; v < kLanes; ++v) x[v] = shuffled[v];
    }
}

/// Leaves the combination of all lanes in every lane. Lanes whose numbers differ in the bit `Apart` stay apart.
template <int Apart = 0, class Combine>
Floats across_lanes(Floats x, Combine combine) {
    VINOSTREAM_UNROLL
    for (int distance = kLanes / 2; distance > 0; distance /= 2)
        if (distance != Apart) x = combine(x, partners(x, distance));
    return x;
}

/// The Walsh-Hadamard transform of N vectors, lane by lane.
template <int N>
void hadamard(Floats* x) {
    VINOSTREAM_UNROLL
    for (int distance = 1; distance < N; distance *= 2) {
        VINOSTREAM_UNROLL
        for (int pair = 0; pair < N / 2; ++pair) {
            const int low = pair / distance * 2 * distance + pair % distance;
            const Floats a = x[low], b = x[low + distance];
            x[low] = a + b;
            x[low + distance] = a - b;
        }
    }
}

/// The low byte of each lane of four vectors, side by side in that lane.
Ints join_bytes(const Ints* four) {
    return (four[0] & 255) | (four[1] & 255) << 8 | (four[2] & 255) << 16 | four[3] << 24;
}

float sum_of(Floats x) {
    return across_lanes(x, [](Floats a, Floats b) { return a + b; })[0];
}

float largest_of(Floats x) {
    return across_lanes(x, [](Floats a, Floats b) { return max(a, b); })[0];
}

struct WholeVector {
    size_t offset;

    Floats read(const float* row, float = 0) const { return load(row + offset); }
    void write(float* row, Floats x) const { store(row + offset, x); }
};

struct PartOfVector {
    size_t offset;
    size_t size;

    Floats read(const float* row, float filler = 0) const {
        Floats x = splat(filler);
        __builtin_memcpy(&x, row + offset, size * sizeof(float));
        return x;
    }
    void write(float* row, Floats x) const { __builtin_memcpy(row + offset, &x, size * sizeof(float)); }
};

/// Calls `visit(at)` along a row of any size. `at` reads and writes rows at that place.
template <class Visit>
[[gnu::always_inline, gnu::flatten]] inline void along(size_t size, Visit visit) {
    size_t offset = 0;
    for (; offset + kLanes <= size; offset += kLanes) visit(WholeVector{offset});
    if (offset < size) visit(PartOfVector{offset, size - offset});
}

template <int N>
struct Count {
    static constexpr int value = N;
};

/// Calls `visit(Count<count>)`, for a count from 1 to Max that is known only at run time.
template <int Max, class Visit>
void with_count(size_t count, Visit visit) {
    if constexpr (Max > 1)
        if (count < Max) return with_count<Max - 1>(count, visit);
    visit(Count<Max>{});
}

/// Adding this rounds to an integer, which then stands in the low bits.
constexpr float kRounder = 0x1.8p23f;

Floats times_power_of_two(Floats x, Floats rounded) {
    return (Floats)((Ints)x + ((Ints)rounded << 23));
}

/// To within 2e-7 of the value. Exactly 0 below -87.
Floats exp(Floats x) {
    const Floats bounded = clamp(x, -87, 88);
    const Floats rounded = fma(bounded, splat(kLog2e), splat(kRounder));
    const Floats twos = rounded - kRounder;
    // ln 2 in two parts, the first short enough for its product to be exact.
    const Floats rest = fma(twos, splat(2.12194440e-4f), fma(twos, splat(-0.693359375f), bounded));
    constexpr float kTaylor[] = {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
    Floats series = splat(1.f / 5040);
    VINOSTREAM_UNROLL
    for (const float coefficient : kTaylor) series = fma(series, rest, splat(coefficient));
    return (Floats)((Ints)times_power_of_two(series, rounded) & (x >= -87.f));
}

/// To within 1e-5 of the value, from -32 to 0: for results that are rounded to 15 bits anyway.
inline Floats short_exp(Floats x) {
    x = max(x * kLog2e, splat(-48));
    const Floats rounded = x + kRounder;
    const Floats rest = x - (rounded - kRounder);
    constexpr float kMinimax[] = {0.0559064247f, 0.240240986f, 0.693124193f, 1};
    Floats series = splat(0.00958285304f);
    VINOSTREAM_UNROLL
    for (const float coefficient : kMinimax) series = fma(series, rest, splat(coefficient));
    return times_power_of_two(series, rounded);
}

/// 2^x to within 0.2%, for results that are rounded to 7 bits anyway.
Floats rough_exp2(Floats x) {
    x = max(x, splat(-32));
    const Floats rounded = x + kRounder;
    const Floats rest = x - (rounded - kRounder);
    return times_power_of_two(fma(fma(splat(0.238429f), rest, splat(0.703448f)), rest, splat(1.000443f)), rounded);
}

}  // namespace
}  // namespace vinostream::kernels
