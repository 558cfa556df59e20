#pragma once

#include "core/json.hpp"
#include "models/image/feature_map.hpp"

namespace vinostream {

/// The decoder of diffusers' `AutoencoderKL`. It holds no weights between runs.
class VaeDecoder final : public LatentDecoder {
public:
    /// The options are resolved.
    VaeDecoder(const Json& given, Checkpoint checkpoint, const ModelOptions& options);

    std::size_t channels() const { return channels_; }
    /// Pixels to a place of the latent, along a side.
    std::size_t scale() const { return scale_; }
    /// The most that it holds at once, for each place.
    std::size_t place_bytes() const { return place_bytes_; }

    std::vector<float> decode(Extent extent, std::span<const float> latent, const Abandoned& abandoned) override;

private:
    using Block = std::function<FeatureMap(ConvRunner&, FeatureMap)>;

    ConvLayer read_layer(const std::string& name, Conv2d::Shape shape) const;
    GroupNorm read_norm(const std::string& name, std::size_t width) const;
    ConvLayer read_normalized_layer(const std::string& norm, const std::string& name, Conv2d::Shape shape) const;
    void add_layer(ConvLayer layer);
    void add_resnet(const std::string& name, std::size_t outputs, std::size_t inputs);
    void add_attention(const std::string& name, std::size_t width);

    Backend backend_;
    Conv2d convolution_;
    std::size_t channels_, groups_, scale_ = 1, place_bytes_ = 0;
    float scaling_factor_;
    std::vector<Block> blocks_;
};

}  // namespace vinostream
