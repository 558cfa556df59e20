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

void load_turned(const float* values, Floats* out) {
    Floats group[kGroupVectors];
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) {
        Floats x = load(values + v * kLanes);
        VINOSTREAM_UNROLL
        for (int distance = 1; distance < kLanes; distance *= 2)
            x = fma(x, (lane_numbers() & distance) != 0 ? splat(-1) : splat(1), partners(x, distance));
        group[v] = x;
    }
    hadamard<kGroupVectors>(group);
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) out[v] = group[v];
}

template <int Vectors>
Floats peaks_of(const Floats* values) {
    Floats peaks = splat(kSmallestPeak);
    VINOSTREAM_UNROLL
    for (int v = 0; v < Vectors; ++v) peaks = max(abs(values[v]), peaks);
    return peaks;
}

Floats squares_of(const Floats* group) {
    Floats even{}, odd{};
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; v += 2) {
        even = fma(group[v], group[v], even);
        odd = fma(group[v + 1], group[v + 1], odd);
    }
    return even + odd;
}

/// Sums each of the two halves of a group that `dot` keeps apart.
Floats sum_halves(Floats x) {
    return across_lanes<2>(x, [](Floats a, Floats b) { return a + b; });
}

/// Returns the sum of the integers, lane by lane.
template <int Vectors>
Floats round_values(const Floats* values, float scale, Ints* out) {
    const float inverse = 1 / scale;
    Ints sum{};
    VINOSTREAM_UNROLL
    for (int v = 0; v < Vectors; ++v) sum += out[v] = nearest(values[v] * inverse);
    return to_floats(sum);
}

/// A product's sums start from minus what the weights' offset will add.
void store_int8_group(const Floats* group, float scale, std::byte* bytes, float* scale_and_sum) {
    Ints integers[kGroupVectors];
    const Floats offsets = sum_halves(round_values<kGroupVectors>(group, scale, integers)) * -kInt8Offset;
    store_group(bytes, integers);
    scale_and_sum[0] = scale;
    const Ints first = nearest(offsets), second = nearest(partners(offsets, 2));
    store(scale_and_sum + 1, (kDotProducts ? first + second : (first & 0xffff) | second << 16)[0]);
}

float int8_scale_of(const Floats* group) {
    const Floats by_length = sqrt(sum_halves(squares_of(group))) * (1 / kInt8Length);
    return largest_of(max(by_length, peaks_of<kGroupVectors>(group) * (1.f / kInt8Reach)));
}

void store_int4_group(const Floats* group, std::byte* bytes, float* scales_and_sums) {
    constexpr int kHalf = kGroupVectors / 2;
    Ints integers[kGroupVectors];
    for (int half = 0; half < 2; ++half) {
        const float scale = largest_of(peaks_of<kHalf>(group + half * kHalf)) * (1.f / 127);
        const float sum = sum_of(round_values<kHalf>(group + half * kHalf, scale, integers + half * kHalf));
        scales_and_sums[2 * half] = scale;
        scales_and_sums[2 * half + 1] = sum * scale / -kInt4ZeroUnits;
    }
    store_group(bytes, integers);
}

/// The group that begins at `column`, in `padded` if the row ends within it.
const float* whole_group(const float* row, size_t column, size_t columns, float* padded) {
    if (column + kGroupColumns <= columns) return row + column;
    for (size_t i = 0; i < kGroupColumns; ++i) padded[i] = column + i < columns ? row[column + i] : 0;
    return padded;
}

/// Full bytes, with one scale.
[[gnu::flatten]] RowScale pack_row(const float* row, size_t columns, float* turned, const float* next, std::byte* out) {
    Floats peaks = splat(kSmallestPeak);
    for (size_t column = 0; column < columns; column += kGroupColumns) {
        if (next) prefetch(next + column, kGroupColumns);
        Floats group[kGroupVectors];
        load_turned(whole_group(row, column, columns, turned + column), group);
        VINOSTREAM_UNROLL
        for (int v = 0; v < kGroupVectors; ++v) store(turned + column + v * kLanes, group[v]);
        peaks = max(peaks_of<kGroupVectors>(group), peaks);
    }
    const float peak = largest_of(peaks), inverse = 127 / peak;
    Ints sums{};
    for (size_t column = 0; column < columns; column += kGroupColumns) {
        Ints integers[kGroupVectors];
        VINOSTREAM_UNROLL
        for (int v = 0; v < kGroupVectors; ++v) integers[v] = nearest(load(turned + column + v * kLanes) * inverse);
        store_group(out + column, integers);
        VINOSTREAM_UNROLL
        for (int v = 0; v < kGroupVectors; v += 4)
            sums = dot(sums, 0x01010101 - Ints{}, load<Ints>(out + column + v * kLanes));
    }
    return {peak * (1.f / 127), static_cast<std::int32_t>(sum_of(to_floats(sums))) * -kByteOffset};
}

[[gnu::flatten]] void pack_activations(Format format, const float* row, size_t columns, float* scratch,
                                       const float* next, std::byte* out) {
    const size_t padded = round_up(columns, kGroupColumns);
    if (format == Format::F32) {
        __builtin_memcpy(out, row, columns * sizeof(float));
        __builtin_memset(out + columns * sizeof(float), 0, (padded - columns) * sizeof(float));
        return;
    }
    if (scaled_by_row(format)) return store(out + padded, pack_row(row, columns, scratch, next, out));
    // Each step waits long for the one before, so it is taken for several groups at a time.
    constexpr size_t kTogether = 8;
    auto* extras = reinterpret_cast<float*>(out + padded);
    for (size_t first = 0; first < padded; first += kTogether * kGroupColumns) {
        const size_t rest = (padded - first) / kGroupColumns, count = rest < kTogether ? rest : kTogether;
        Floats groups[kTogether][kGroupVectors];
        for (size_t i = 0, column = first; i < count; ++i, column += kGroupColumns) {
            float last[kGroupColumns];
            load_turned(whole_group(row, column, columns, last), groups[i]);
        }
        if (!kDotProducts && format == Format::Int4) {
            for (size_t i = 0; i < count; ++i, extras += 4)
                store_int4_group(groups[i], out + first + i * kGroupColumns, extras);
            continue;
        }
        for (size_t i = 0; i < count; ++i) extras[2 * i] = int8_scale_of(groups[i]);
        for (size_t i = 0; i < count; ++i, extras += 2)
            store_int8_group(groups[i], extras[0], out + first + i * kGroupColumns, extras);
    }
}

/// Each group has a scale of its own, so faint stretches keep their bits. A length of 127 bounds both a single value
/// and the sum of two, which saves looking for the peak.
[[gnu::flatten]] void pack_probabilities(float* scores, size_t groups, float top, std::byte* out) {
    auto* scales_and_sums = reinterpret_cast<float*>(out + groups * kGroupColumns);
    Floats total{};
    for (size_t index = 0; index < groups; ++index) {
        Floats group[kGroupVectors], sum{};
        VINOSTREAM_UNROLL
        for (int v = 0; v < kGroupVectors; ++v) {
            float* place = scores + index * kGroupColumns + v * kLanes;
            sum += group[v] = rough_exp2(fma(load(place), splat(kLog2e), splat(-top * kLog2e)));
            store(place, group[v]);
        }
        total += sum;
        scales_and_sums[2 * index] = __builtin_sqrtf(sum_of(squares_of(group))) * (1.f / 127);
    }
    // A second pass, so that nothing waits for the square roots.
    const float share = 1 / sum_of(total);
    for (size_t index = 0; index < groups; ++index, scales_and_sums += 2) {
        Floats group[kGroupVectors];
        VINOSTREAM_UNROLL
        for (int v = 0; v < kGroupVectors; ++v) group[v] = load(scores + index * kGroupColumns + v * kLanes);
        store_int8_group(group, scales_and_sums[0], out + index * kGroupColumns, scales_and_sums);
        scales_and_sums[0] *= share;
    }
}

void pack_softmax(Format format, float* scores, size_t columns, std::byte* out) {
    const size_t padded = round_up(columns, kGroupColumns);
    for (size_t i = columns; i < padded; ++i) scores[i] = -kInfinity;
    const float top = maximum(scores, padded);
    if (format != Format::F32) return pack_probabilities(scores, padded / kGroupColumns, top, out);
    const float sum = exp_shifted(scores, padded, top, 1, scores);
    along(padded, [&](auto at) { at.write(reinterpret_cast<float*>(out), at.read(scores) / sum); });
}

}  // namespace
}  // namespace vinostream::kernels
