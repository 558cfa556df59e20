#pragma once

#include <optional>

#include "diffusion/model.hpp"
#include "graph/conv2d.hpp"
#include "platform/memory.hpp"

namespace vinostream {

/// `[height, width, channels]`
struct FeatureMap {
    FeatureMap(Extent extent, std::size_t channels)
        : extent(extent), channels(channels), memory(extent.area() * channels * sizeof(float), Memory::Pages::Huge) {}

    float* at(std::size_t y, std::size_t x) const { return memory.data<float>() + (y * extent.width + x) * channels; }

    Extent extent;
    std::size_t channels;
    Memory memory;
};

struct GroupNorm {
    std::vector<float> weight, bias;
    std::size_t groups;
    float epsilon;
};

/// `filter(upsample(activation(norm(x))))`, padded with zeros to keep its size.
struct ConvLayer {
    Conv2d::Shape shape;
    /// Their outputs stand side by side. They are read from the checkpoint for each run.
    std::vector<Dense> filters;
    std::optional<GroupNorm> norm;
    Activation activation = Activation::None;
    /// By repeating each place, in both directions.
    std::size_t upsampling = 1;
};

/// Runs layers on whole feature maps, a few tiles at a time. A norm's statistics are those of the whole map, so the
/// tiles leave no trace, and nothing but the maps themselves grows with the picture.
class ConvRunner {
public:
    ConvRunner(Conv2d& convolution, std::size_t threads, const Abandoned& abandoned)
        : convolution_(convolution), threads_(threads), abandoned_(abandoned) {}

    FeatureMap apply(const ConvLayer& layer, const FeatureMap& x);
    /// The same, giving back the rows of `x` as it passes them.
    FeatureMap apply(const ConvLayer& layer, FeatureMap&& x);
    /// `sum += layer(x)`
    void add(const ConvLayer& layer, const FeatureMap& x, FeatureMap& sum);

private:
    enum class Mode { Write, WriteAndDiscard, Add };
    struct Affine {
        std::vector<float> scale, shift;
    };

    Affine normalization(const GroupNorm& norm, const FeatureMap& x) const;
    FeatureMap make(const ConvLayer& layer, const FeatureMap& x, Mode mode);
    void run(const ConvLayer& layer, const FeatureMap& x, const FeatureMap& out, Mode mode);

    Conv2d& convolution_;
    std::size_t threads_;
    const Abandoned& abandoned_;
    Memory weights_, tiles_, sums_;
};

}  // namespace vinostream
