#pragma once

#include "kernels/generic/rows.hpp"

// Layers that carry a state from token to token. They take one token after the other, with no chunked form, so it
// changes no bit where a prompt is cut.
namespace vinostream::kernels {
namespace {

[[gnu::flatten]] void convolve_causally(const CausalConvolution& shared, float* history, Strided<const float> in,
                                        size_t rows, Strided<float> out) {
    constexpr size_t kRowsAhead = 4;
    const CausalConvolution filter = shared;
    const size_t past = filter.taps - 1;
    const auto source = [&](size_t row) { return row < past ? history + row * filter.channels : in[row - past]; };
    with_activation(filter.activation, [&](auto activate) {
        for (size_t row = 0; row < rows; ++row) {
            if (row + kRowsAhead < rows) prefetch(in[row + kRowsAhead], filter.channels);
            const float* taps[CausalConvolution::kMaxTaps];
            for (size_t tap = 0; tap < filter.taps; ++tap) taps[tap] = source(row + tap);
            along(filter.channels, [&](auto at) {
                Floats sum = filter.bias ? at.read(filter.bias) : Floats{};
                for (size_t tap = 0; tap < filter.taps; ++tap)
                    sum = fma(at.read(taps[tap]), at.read(filter.weights[tap]), sum);
                at.write(out[row], activate(sum));
            });
        }
    });
    for (size_t row = 0; row < past; ++row)
        __builtin_memcpy(history + row * filter.channels, source(rows + row), filter.channels * sizeof(float));
}

constexpr int kDeltaVectors = DeltaHead::kStripValues / kLanes;

/// One pass over a strip of the state: adds `key * delta`, and multiplies the result by the query and by the key that
/// comes next. With no `delta`, it does only the last. A pass of each kind fetches half of the strip `ahead`.
template <bool Updates>
[[gnu::always_inline]] inline void sweep_strip(float* strip, size_t key_dim, const float* key, const Floats* delta,
                                               const float* query, Floats* answer, const float* next_key,
                                               Floats* recalled, const float* ahead) {
    constexpr size_t kStreams = 4, kLineFloats = kCacheLine / sizeof(float);
    const size_t stretch = key_dim * DeltaHead::kStripValues / kStreams;
    VINOSTREAM_UNROLL
    for (int v = 0; v < kDeltaVectors; ++v) answer[v] = recalled[v] = Floats{};
    for (size_t i = 0; i < key_dim; ++i, strip += DeltaHead::kStripValues) {
        __builtin_prefetch(ahead + i % kStreams * stretch + (Updates ? stretch / 2 : 0) + i / kStreams * kLineFloats);
        VINOSTREAM_UNROLL
        for (int v = 0; v < kDeltaVectors; ++v) {
            Floats x = load(strip + v * kLanes);
            if constexpr (Updates) {
                x = fma(splat(key[i]), delta[v], x);
                store(strip + v * kLanes, x);
                answer[v] = fma(splat(query[i]), x, answer[v]);
            }
            recalled[v] = fma(splat(next_key[i]), x, recalled[v]);
        }
    }
}

// A strip stays in the first-level cache while all tokens pass it. The decay goes into one scale beside the matrix,
// which saves a quarter of the arithmetic, and is multiplied in only when that scale gets small.
[[gnu::flatten]] void apply_delta_rule(const DeltaHead& shared, size_t rows, Strided<float> out) {
    constexpr float kSmallestScale = 0x1p-40f, kForgotten = 0x1p-70f;
    const DeltaHead head = shared;
    const size_t strip_floats = head.key_dim * DeltaHead::kStripValues;
    float scale = 0;
    for (size_t first = 0; first < head.value_dim; first += DeltaHead::kStripValues) {
        float* strip = head.matrix + first * head.key_dim;
        Floats delta[kDeltaVectors], answer[kDeltaVectors], recalled[kDeltaVectors];
        sweep_strip<false>(strip, head.key_dim, nullptr, nullptr, nullptr, answer, head.keys[0], recalled,
                           strip + strip_floats);
        scale = *head.scale;
        for (size_t row = 0; row < rows; ++row) {
            const float decayed = scale * head.decays[row];
            scale = decayed < kSmallestScale ? 1 : decayed;
            if (decayed < kSmallestScale)
                blend(strip, decayed < kForgotten ? 0 : decayed, strip, 0, strip_floats, strip);
            VINOSTREAM_UNROLL
            for (int v = 0; v < kDeltaVectors; ++v)
                delta[v] = (load(head.values[row] + first + v * kLanes) - recalled[v] * decayed) *
                           (head.strengths[row] / scale);
            sweep_strip<true>(strip, head.key_dim, head.keys[row], delta, head.queries[row], answer,
                              head.keys[least(row + 1, rows - 1)], recalled, strip + strip_floats);
            VINOSTREAM_UNROLL
            for (int v = 0; v < kDeltaVectors; ++v) store(out[row] + first + v * kLanes, answer[v] * scale);
        }
    }
    *head.scale = scale;
}

[[gnu::flatten]] void gate_by_sigmoid(float* values, const float* gates, size_t size) {
    along(size, [=](auto at) { at.write(values, times_sigmoid(at.read(values), at.read(gates))); });
}

[[gnu::flatten]] void soft_cap(float* values, size_t size, float cap) {
    along(size, [=](auto at) { at.write(values, times_sigmoid(splat(2 * cap), at.read(values) * (2 / cap)) - cap); });
}

}  // namespace
}  // namespace vinostream::kernels
