#pragma once

#include "kernels/generic/layout.hpp"
#include "kernels/generic/rows.hpp"

// Quantising the other side of a product, one row at a time.
namespace vinostream::kernels {
namespace {

constexpr int kGroupVectors = kGroupColumns / kLanes;

void store_group(std::byte* out, const Ints* bytes) {
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; v += 4) store_bytes(out + v * kLanes, bytes + v);
}

void load_turned(const float* values, Floats* group) {
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) {
        Floats x = load(values + v * kLanes);
        VINOSTREAM_UNROLL
        for (int distance = 1; distance < kLanes; distance *= 2)
            x = fma(x, (lane_numbers() & distance) != 0 ? splat(-1) : splat(1), partners(x, distance));
        group[v] = x;
    }
    hadamard<kGroupVectors>(group);
}

/// Rounds to integers of up to `reach`, adds `offset`, and returns the scale.
template <int Vectors>
float quantize(const Floats* values, float reach, float offset, Ints* out) {
    Floats peaks = splat(0x1p-50f);
    VINOSTREAM_UNROLL
    for (int v = 0; v < Vectors; ++v) peaks = max(abs(values[v]), peaks);
    const float peak = largest_of(peaks);
    VINOSTREAM_UNROLL
    for (int v = 0; v < Vectors; ++v) out[v] = nearest(fma(values[v], splat(reach / peak), splat(offset)));
    return peak * (1 / reach);
}

[[gnu::flatten]] void pack_group_for_int8(const float* values, std::byte* bytes, float* scale) {
    Floats group[kGroupVectors];
    Ints integers[kGroupVectors];
    load_turned(values, group);
    *scale = quantize<kGroupVectors>(group, kInt8Reach, kInt8Reach, integers);
    store_group(bytes, integers);
}

[[gnu::flatten]] void pack_group_for_int4(const float* values, std::byte* bytes, float* scales_and_sums) {
    constexpr int kHalf = kGroupVectors / 2;
    Floats group[kGroupVectors];
    Ints integers[kGroupVectors];
    load_turned(values, group);
    for (int half = 0; half < 2; ++half) {
        const float scale = quantize<kHalf>(group + half * kHalf, 127, 0, integers + half * kHalf);
        Ints sum{};
        for (int v = 0; v < kHalf; ++v) sum += integers[half * kHalf + v];
        scales_and_sums[2 * half] = scale;
        scales_and_sums[2 * half + 1] = sum_of(to_floats(sum)) * scale / -kInt4ZeroUnits;
    }
    for (Ints& integer : integers) integer &= 255;
    store_group(bytes, integers);
}

void pack_activations(Format format, const float* row, size_t columns, std::byte* out) {
    const size_t padded = round_up(columns, kGroupColumns);
    if (format == Format::F32) {
        __builtin_memcpy(out, row, columns * sizeof(float));
        __builtin_memset(out + columns * sizeof(float), 0, (padded - columns) * sizeof(float));
        return;
    }
    auto* scales = reinterpret_cast<float*>(out + padded);
    float last[kGroupColumns];
    for (size_t first = 0, group = 0; first < columns; first += kGroupColumns, ++group) {
        const float* values = row + first;
        if (first + kGroupColumns > columns) {
            for (size_t i = 0; i < kGroupColumns; ++i) last[i] = first + i < columns ? values[i] : 0;
            values = last;
        }
        if (format == Format::Int4)
            pack_group_for_int4(values, out + first, scales + 4 * group);
        else
            pack_group_for_int8(values, out + first, scales + group);
    }
}

/// A group is scaled to its own largest score, so faint stretches keep their 7 bits and one pass is enough.
/// Returns the sum of what it wrote, before rounding.
float pack_probabilities(const float* scores, float top, std::byte* out) {
    const Floats offset = splat(6.98f - top * kLog2e);  // 2^6.98 rounds to at most 127
    Ints integers[kGroupVectors];
    Floats sum{};
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) {
        const Floats weight = rough_exp2(fma(load(scores + v * kLanes), splat(kLog2e), offset));
        sum += weight;
        integers[v] = nearest(weight);
    }
    store_group(out, integers);
    return sum_of(sum);
}

void pack_softmax(Format format, float* scores, size_t columns, std::byte* out) {
    const size_t padded = round_up(columns, kGroupColumns), groups = padded / kGroupColumns;
    for (size_t i = columns; i < padded; ++i) scores[i] = -kInfinity;
    if (format == Format::F32) {
        const float sum = exp_shifted(scores, padded, maximum(scores, padded), 1, scores);
        along(padded, [&](auto at) { at.write(reinterpret_cast<float*>(out), at.read(scores) / sum); });
        return;
    }
    auto* scales = reinterpret_cast<float*>(out + padded);
    for (size_t group = 0; group < groups; ++group) {
        const float* own = scores + group * kGroupColumns;
        Floats tops = load(own);
        VINOSTREAM_UNROLL
        for (int v = 1; v < kGroupVectors; ++v) tops = max(tops, load(own + v * kLanes));
        scales[group] = largest_of(tops);
    }
    float* sums = scores;  // each lands on scores that are done with
    for (size_t group = 0; group < groups; ++group)
        sums[group] = pack_probabilities(scores + group * kGroupColumns, scales[group], out + group * kGroupColumns);
    exp_shifted(scales, groups, maximum(scales, groups), 1, scales);
    float total = 0;
    for (size_t group = 0; group < groups; ++group) total += scales[group] * sums[group];
    const float inverse = 1 / total;
    for (size_t group = 0; group < groups; ++group) scales[group] *= inverse;
}

}  // namespace
}  // namespace vinostream::kernels
