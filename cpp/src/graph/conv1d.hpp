#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "platform/memory.hpp"

namespace vinostream {

/// Rows of a signal, by their times.
struct Interval {
    std::ptrdiff_t begin = 0;
    std::ptrdiff_t end = 0;

    std::size_t size() const { return end > begin ? static_cast<std::size_t>(end - begin) : 0; }
};

/// The rows of a signal that are at hand. `data` is the first of them.
template <class T>
struct Window {
    T* data = nullptr;
    std::size_t stride = 0;
    Interval times;

    T* operator[](std::ptrdiff_t time) const {
        return data + (time - times.begin) * static_cast<std::ptrdiff_t>(stride);
    }
};

/// A 1-D convolution's weights, packed for the kernel.
class PackedFilter {
public:
    struct Shape {
        std::size_t outputs, inputs, taps = 1, dilation = 1;
    };

    /// Takes each weight from `weight(output, input, tap)`. The bias may be empty.
    template <class Weight>
    PackedFilter(Shape shape, std::vector<float> bias, const Weight& weight) : shape(shape), bias_(std::move(bias)) {
        using kernels::kFilterInputs, kernels::round_up;
        const std::size_t panel = shape.outputs == 1 ? 1 : kernels::active().filter_panel;
        bias_.resize(shape.outputs);
        float* out = weights_.at_least<float>(round_up(shape.outputs, panel) * round_up(shape.inputs, kFilterInputs) *
                                              shape.taps);
        for (std::size_t first = 0; first < shape.outputs; first += panel)
            for (std::size_t group = 0; group < shape.inputs; group += kFilterInputs)
                for (std::size_t tap = 0; tap < shape.taps; ++tap)
                    for (std::size_t input = group; input < group + kFilterInputs; ++input)
                        for (std::size_t output = first; output < first + panel; ++output)
                            *out++ = input < shape.inputs && output < shape.outputs ? weight(output, input, tap) : 0;
    }

    /// How many rows the taps span, besides the first.
    std::ptrdiff_t span() const { return static_cast<std::ptrdiff_t>((shape.taps - 1) * shape.dilation); }

    /// Fills `out` with `filter(leaky_relu(x, slope))` and up to two addends. The taps for a time begin `before` it,
    /// and whatever lies outside the window `x` counts as zero.
    void apply(std::size_t threads, Window<const float> x, std::ptrdiff_t before, float slope,
               std::span<const Window<const float>> addends, Window<float> out) const;

    Shape shape;

private:
    Memory weights_;
    std::vector<float> bias_;
};

}  // namespace vinostream
