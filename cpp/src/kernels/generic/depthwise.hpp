#pragma once

#include "kernels/generic/rows.hpp"

// Depthwise convolution, with the channels along the lanes.
namespace vinostream::kernels {
namespace {

/// Sums a few vectors at a time, which share each tap's pointer and hide each other's latency.
template <bool OneInputChannel, int Vectors, class At>
void depthwise_vectors(const Depthwise& position, At at, float* out) {
    Floats sums[Vectors];
    VINOSTREAM_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] = at.read(position.bias + v * kLanes);
    for (size_t tap = 0; tap < position.taps; ++tap) {
        const float *input = position.inputs[tap], *weights = position.weights + tap * position.channels;
        VINOSTREAM_UNROLL
        for (int v = 0; v < Vectors; ++v)
            sums[v] = fma(OneInputChannel ? splat(*input) : at.read(input + v * kLanes), at.read(weights + v * kLanes),
                          sums[v]);
    }
    VINOSTREAM_UNROLL
    for (int v = 0; v < Vectors; ++v) at.write(out + v * kLanes, sums[v]);
}

template <bool OneInputChannel>
[[gnu::flatten]] void depthwise_channels(const Depthwise position, float* out) {
    constexpr int kVectors = 8;
    size_t done = 0;
    for (; done + kVectors * kLanes <= position.channels; done += kVectors * kLanes)
        depthwise_vectors<OneInputChannel, kVectors>(position, WholeVector{done}, out);
    along(position.channels - done, [&](auto at) {
        at.offset += done;
        depthwise_vectors<OneInputChannel, 1>(position, at, out);
    });
}

void depthwise(const Depthwise& position, float* out) {
    (position.one_input_channel ? depthwise_channels<true> : depthwise_channels<false>)(position, out);
    if (position.activation != Activation::None)
        finish({.values = out, .activation = position.activation}, position.channels, out);
}

}  // namespace
}  // namespace vinostream::kernels
