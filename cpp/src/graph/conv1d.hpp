#pragma once

#include <cstddef>
#include <functional>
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

/// Each channel's mean and variance over time.
struct Moments {
    std::vector<float> means, variances;

    static Moments of(Window<const float> x, std::size_t channels);
};

/// A 1-D convolution's weights, packed for the kernel.
class PackedFilter {
public:
    struct Shape {
        std::size_t outputs, inputs, taps = 1, dilation = 1;
    };

    /// Takes each weight from `weight(output, input, tap)`. The bias may be empty. A filter that `is_quantized` has 8
    /// bits, and its rows then depend on where `out` begins and ends.
    template <class Weight>
    PackedFilter(Shape shape, std::vector<float> bias, const Weight& weight, bool is_quantized = false,
                 std::size_t threads = 1)
        : shape(shape), bias_(std::move(bias)), is_quantized_(is_quantized) {
        pack(threads, [&](std::size_t output, kernels::Strided<float> taps) {
            for (std::size_t input = 0; input < shape.inputs; ++input)
                for (std::size_t tap = 0; tap < shape.taps; ++tap) taps[tap][input] = weight(output, input, tap);
        });
    }

    /// How many rows the taps span, besides the first.
    std::ptrdiff_t span() const { return static_cast<std::ptrdiff_t>((shape.taps - 1) * shape.dilation); }

    /// Fills `out` with `filter(preactivation(x))` and up to two addends. The taps for a time begin `before` it, and
    /// whatever lies outside the window `x` counts as zero. `moments`, if given, receives those of `out`.
    void apply(std::size_t threads, Window<const float> x, std::ptrdiff_t before,
               const kernels::Preactivation& preactivation, std::span<const Window<const float>> addends,
               Window<float> out, Moments* moments = nullptr) const;

    Shape shape;

private:
    void pack(std::size_t threads, const std::function<void(std::size_t output, kernels::Strided<float> taps)>& read);
    kernels::Filter view() const { return {weights_.data(), bias_.data(), shape.inputs, shape.taps, shape.dilation}; }

    Memory weights_;
    std::vector<float> bias_;
    bool is_quantized_;
};

}  // namespace vinostream
