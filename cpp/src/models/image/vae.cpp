#include "models/image/vae.hpp"

#include <utility>

#include "graph/full_attention.hpp"
#include "models/config.hpp"
#include "vinostream/image.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kVaeDefaults = R"({
    "block_out_channels": [64], "layers_per_block": 1, "latent_channels": 4, "norm_num_groups": 32, "out_channels": 3,
    "act_fn": "silu", "scaling_factor": 0.18215, "use_post_quant_conv": true, "mid_block_add_attention": true})";
constexpr std::size_t kMaxLevels = 6, kMaxChannels = 4096;

/// Stock ops have no packed weights to cache.
ModelOptions with_stock_ops(ModelOptions options) {
    options.kernels = "openvino";
    return options;
}

std::vector<std::size_t> read_widths(const Json& config) {
    std::vector<std::size_t> widths;
    for (const Json& width : config["block_out_channels"].elements()) {
        widths.insert(widths.begin(), width.dimension(kMaxChannels));
        read_divisor(config["norm_num_groups"], widths[0], "block_out_channels");
    }
    if (widths.empty() || widths.size() > kMaxLevels)
        config["block_out_channels"].fail("must list from 1 to " + std::to_string(kMaxLevels) + " widths");
    for (const Json& type : config["up_block_types"].elements())
        if (type.as<std::string>() != "UpDecoderBlock2D") refuse_if_set(type);
    return widths;
}

}  // namespace

VaeDecoder::VaeDecoder(const Json& given, Checkpoint checkpoint, const ModelOptions& options)
    : backend_(std::move(checkpoint), with_stock_ops(options)), convolution_(backend_) {
    const Json config = given.with_defaults(kVaeDefaults);
    const std::vector<std::size_t> widths = read_widths(config);
    channels_ = config["latent_channels"].dimension(kMaxChannels);
    groups_ = config["norm_num_groups"].dimension();
    scaling_factor_ = read_positive(config["scaling_factor"]);
    if (read_activation(config["act_fn"], Activation::Silu) != Activation::Silu) refuse_if_set(config["act_fn"]);
    if (config["out_channels"].dimension() != Image::kChannels) refuse_if_set(config["out_channels"]);

    std::size_t width = widths[0];
    if (config["use_post_quant_conv"].as<bool>()) add_layer(read_layer("post_quant_conv", {channels_, channels_, 1}));
    add_layer(read_layer("decoder.conv_in", {width, channels_, 3}));
    add_resnet("decoder.mid_block.resnets.0.", width, width);
    if (config["mid_block_add_attention"].as<bool>()) add_attention("decoder.mid_block.attentions.0.", width);
    add_resnet("decoder.mid_block.resnets.1.", width, width);
    for (std::size_t level = 0; level < widths.size(); ++level) {
        const std::string block = "decoder.up_blocks." + std::to_string(level) + ".";
        for (std::size_t i = 0; i <= config["layers_per_block"].dimension(kMaxLayers); ++i)
            add_resnet(block + "resnets." + std::to_string(i) + ".", widths[level],
                       std::exchange(width, widths[level]));
        if (level + 1 == widths.size()) break;
        ConvLayer upsampler = read_layer(block + "upsamplers.0.conv", {width, width, 3});
        scale_ *= upsampler.upsampling = 2;
        add_layer(std::move(upsampler));
    }
    add_layer(read_normalized_layer("decoder.conv_norm_out", "decoder.conv_out", {Image::kChannels, width, 3}));
}

ConvLayer VaeDecoder::read_layer(const std::string& name, Conv2d::Shape shape) const {
    const Checkpoint& checkpoint = backend_.checkpoint();
    return {shape,
            {{checkpoint.tensor(name + ".weight", {shape.outputs, shape.inputs, shape.kernel, shape.kernel}),
              checkpoint.vector(name + ".bias", shape.outputs)}}};
}

GroupNorm VaeDecoder::read_norm(const std::string& name, std::size_t width) const {
    Norm norm = Norm::layer(backend_.checkpoint(), name, width, 1e-6f);
    return {std::move(norm.weight), std::move(norm.bias), groups_, norm.epsilon};
}

ConvLayer VaeDecoder::read_normalized_layer(const std::string& norm, const std::string& name,
                                            Conv2d::Shape shape) const {
    ConvLayer layer = read_layer(name, shape);
    layer.norm = read_norm(norm, shape.inputs);
    layer.activation = Activation::Silu;
    return layer;
}

void VaeDecoder::add_layer(ConvLayer layer) {
    blocks_.emplace_back(
        [layer = std::move(layer)](ConvRunner& runner, FeatureMap x) { return runner.apply(layer, std::move(x)); });
}

void VaeDecoder::add_resnet(const std::string& name, std::size_t outputs, std::size_t inputs) {
    const ConvLayer first = read_normalized_layer(name + "norm1", name + "conv1", {outputs, inputs, 3});
    const ConvLayer second = read_normalized_layer(name + "norm2", name + "conv2", {outputs, outputs, 3});
    std::optional<ConvLayer> shortcut;
    if (outputs != inputs) shortcut = read_layer(name + "conv_shortcut", {outputs, inputs, 1});
    place_bytes_ = std::max(place_bytes_, (std::max(inputs, outputs) + outputs) * scale_ * scale_ * sizeof(float));
    blocks_.emplace_back([=](ConvRunner& runner, FeatureMap x) {
        const FeatureMap hidden = runner.apply(first, x);
        if (shortcut) x = runner.apply(*shortcut, std::move(x));
        runner.add(second, hidden, x);
        return x;
    });
}

void VaeDecoder::add_attention(const std::string& name, std::size_t width) {
    const Checkpoint& checkpoint = backend_.checkpoint();
    const bool has_old_names = checkpoint.has(name + "query.weight");
    const auto square = [&](const char* now, const char* before) {
        return checkpoint.dense(name + (has_old_names ? before : now), width, width);
    };
    const ConvLayer in{{3 * width, width, 1},
                       {square("to_q", "query"), square("to_k", "key"), square("to_v", "value")},
                       read_norm(name + "group_norm", width)};
    const ConvLayer out{{width, width, 1}, {square("to_out.0", "proj_attn")}};
    blocks_.emplace_back([=, threads = backend_.threads()](ConvRunner& runner, FeatureMap x) {
        const FeatureMap qkv = runner.apply(in, x), attended(x.extent, width);
        attend_to_all(threads, FullAttention(true, {width, x.extent.area()}), 1, qkv.at(0, 0), attended.at(0, 0));
        runner.add(out, attended, x);
        return x;
    });
}

std::vector<float> VaeDecoder::decode(Extent extent, std::span<const float> latent, const Abandoned& abandoned) {
    FeatureMap x(extent, channels_);
    for (std::size_t i = 0; i < latent.size(); ++i)
        x.at(0, i % extent.area())[i / extent.area()] = latent[i] / scaling_factor_;
    ConvRunner runner(convolution_, backend_.threads(), abandoned);
    for (const Block& block : blocks_) {
        if (abandoned()) return {};
        x = block(runner, std::move(x));
    }
    return {x.at(0, 0), x.at(x.extent.height, 0)};
}

}  // namespace vinostream
