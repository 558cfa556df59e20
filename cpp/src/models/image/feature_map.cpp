#include "models/image/feature_map.hpp"

#include <cmath>

#include "platform/parallel.hpp"

namespace vinostream {

FeatureMap ConvRunner::apply(const ConvLayer& layer, const FeatureMap& x) {
    return make(layer, x, Mode::Write);
}

FeatureMap ConvRunner::apply(const ConvLayer& layer, FeatureMap&& x) {
    const FeatureMap taken = std::move(x);
    return make(layer, taken, Mode::WriteAndDiscard);
}

void ConvRunner::add(const ConvLayer& layer, const FeatureMap& x, FeatureMap& sum) {
    run(layer, x, sum, Mode::Add);
}

FeatureMap ConvRunner::make(const ConvLayer& layer, const FeatureMap& x, Mode mode) {
    FeatureMap out({x.extent.height * layer.upsampling, x.extent.width * layer.upsampling}, layer.shape.outputs);
    run(layer, x, out, mode);
    return out;
}

// Each row is summed by itself, and from its own first place, so that a large mean cancels no digits of the variance.
ConvRunner::Affine ConvRunner::normalization(const GroupNorm& norm, const FeatureMap& x) const {
    const kernels::Kernels& kernels = kernels::active();
    const std::size_t channels = x.channels, members = channels / norm.groups;
    std::vector<float> sums(x.extent.height * channels), squares(sums.size());
    parallel_for(threads_, x.extent.height, [&](std::size_t y) {
        std::vector<float> offset(channels);
        float *sum = &sums[y * channels], *square = &squares[y * channels];
        for (std::size_t column = 1; column < x.extent.width; ++column) {
            kernels.blend(x.at(y, column), 1, x.at(y, 0), -1, channels, offset.data());
            kernels.blend(offset.data(), 1, sum, 1, channels, sum);
            kernels.finish({.values = offset.data(), .gated = offset.data(), .residual = square}, channels, square);
        }
    });

    Affine affine{norm.weight, norm.bias};
    const auto width = static_cast<double>(x.extent.width), count = static_cast<double>(x.extent.area() * members);
    for (std::size_t first = 0; first < channels; first += members) {
        double mean = 0, mean_square = 0;
        for (std::size_t y = 0; y < x.extent.height; ++y) {
            for (std::size_t i = first; i < first + members; ++i) {
                const double origin = x.at(y, 0)[i], sum = sums[y * channels + i];
                mean += (sum + width * origin) / count;
                mean_square += (squares[y * channels + i] + origin * (2 * sum + width * origin)) / count;
            }
        }
        const double deviation = std::sqrt(std::max(mean_square - mean * mean, 0.) + norm.epsilon);
        for (std::size_t i = first; i < first + members; ++i) {
            affine.scale[i] = static_cast<float>(norm.weight[i] / deviation);
            affine.shift[i] -= static_cast<float>(mean * affine.scale[i]);
        }
    }
    return affine;
}

void ConvRunner::run(const ConvLayer& layer, const FeatureMap& x, const FeatureMap& out, Mode mode) {
    constexpr std::size_t kSide = Conv2d::kTileSide, kTiles = Conv2d::kTiles;
    if (abandoned_()) return;
    const kernels::Kernels& kernels = kernels::active();
    const Conv2d::Shape& shape = layer.shape;
    const std::size_t padded = shape.padded_side(), reach = shape.kernel / 2;
    const std::size_t across = kernels::divide_up(out.extent.width, kSide);
    const std::size_t all_tiles = across * kernels::divide_up(out.extent.height, kSide);

    auto* weights = weights_.at_least<float>(shape.outputs * shape.inputs * shape.kernel * shape.kernel);
    auto* tiles = tiles_.at_least<float>(kTiles * padded * padded * shape.inputs);
    auto* sums = sums_.at_least<float>(kTiles * kSide * kSide * shape.outputs);
    for (float* next = weights; const Dense& filter : layer.filters) {
        filter.weight.read_rows(0, filter.weight.rows, next);
        next += filter.weight.rows * filter.weight.columns;
    }
    const std::vector<float> bias = joined_bias(layer.filters);
    const Affine affine = layer.norm ? normalization(*layer.norm, x) : Affine();

    const auto gather_row = [&](std::size_t tile, std::size_t row, float* line) {
        const std::size_t y = tile / across * kSide + row - reach;  // wraps around above the first
        for (std::size_t column = 0; column < padded; ++column) {
            const std::size_t at = tile % across * kSide + column - reach;
            float* place = line + column * shape.inputs;
            if (y >= out.extent.height || at >= out.extent.width)
                std::fill_n(place, shape.inputs, 0.f);  // which the activations keep
            else
                kernels.finish({.values = x.at(y / layer.upsampling, at / layer.upsampling),
                                .gated = layer.norm ? affine.scale.data() : nullptr,
                                .residual = layer.norm ? affine.shift.data() : nullptr},
                               shape.inputs, place);
        }
        if (layer.activation != Activation::None)
            kernels.finish({.values = line, .activation = layer.activation}, padded * shape.inputs, line);
    };
    const auto scatter_row = [&](std::size_t tile, std::size_t row, const float* line) {
        const std::size_t y = tile / across * kSide + row, left = tile % across * kSide;
        for (std::size_t at = left; y < out.extent.height && at < std::min(left + kSide, out.extent.width); ++at)
            kernels.finish({.values = line + (at - left) * shape.outputs,
                            .bias = bias.empty() ? nullptr : bias.data(),
                            .residual = mode == Mode::Add ? out.at(y, at) : nullptr},
                           shape.outputs, out.at(y, at));
    };

    for (std::size_t first = 0; first < all_tiles && !abandoned_(); first += kTiles) {
        const std::size_t count = std::min(kTiles, all_tiles - first);
        parallel_for(threads_, count * padded, [&](std::size_t line) {
            gather_row(first + line / padded, line % padded, tiles + line * padded * shape.inputs);
        });
        convolution_.run(shape, weights, tiles, sums);
        parallel_for(threads_, count * kSide, [&](std::size_t line) {
            scatter_row(first + line / kSide, line % kSide, sums + line * kSide * shape.outputs);
        });
        if (const std::size_t top = (first + count) / across * kSide; mode == Mode::WriteAndDiscard && top > 0) {
            const std::size_t passed = std::min((top - reach) / layer.upsampling, x.extent.height);
            x.memory.discard(0, passed * x.extent.width * x.channels * sizeof(float));
        }
    }
}

}  // namespace vinostream
