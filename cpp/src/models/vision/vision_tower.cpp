#include "models/vision/vision_tower.hpp"

#include "models/config.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kVisionDefaults = R"({
    "hidden_size": 1152, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 16,
    "image_size": 224, "patch_size": 32, "layer_norm_eps": 1e-6})";

/// A token is made of a square of patches, side by side: the "pixel shuffle". Attention does not care about the order
/// of rows, so with each square's patches in consecutive rows from the start, the shuffle moves nothing.
std::vector<std::size_t> square_by_square(std::size_t across, std::size_t square) {
    std::vector<std::size_t> order;
    for (std::size_t top = 0; top < across; top += square)
        for (std::size_t left = 0; left < across; left += square)
            for (std::size_t i = 0; i < square * square; ++i)
                order.push_back((top + i / square) * across + left + i % square);
    return order;
}

}  // namespace

VisionTower::VisionTower(const Json& config, Backend& backend, const Tiling& tiling, std::size_t text_width)
    : tiling_(tiling), text_width_(text_width) {
    const Json vision = config["vision_config"].with_defaults(kVisionDefaults);
    width_ = vision["hidden_size"].dimension();
    patch_edge_ = vision["patch_size"].dimension(tiling.tile_edge);
    patches_across_ = tiling.tile_edge / patch_edge_;
    if (vision["image_size"].dimension() / patch_edge_ != patches_across_)
        vision["image_size"].fail("must be the processor's max_image_size, " + std::to_string(tiling.tile_edge));
    const std::size_t square = read_divisor(config.with_defaults(R"({"scale_factor": 2})")["scale_factor"],
                                            patches_across_, "the patches across a tile");

    patch_order_ = square_by_square(patches_across_, square);
    patches_.capacity = patches_.count = patch_order_.size();
    tokens_.capacity = tokens_.count = patch_order_.size() / (square * square);
    build_encoder(vision, backend);
    build_connector(backend);
}

void VisionTower::build_encoder(const Json& config, Backend& backend) {
    const Checkpoint& checkpoint = backend.checkpoint();
    const std::size_t hidden = config["intermediate_size"].dimension();
    const std::size_t heads = read_divisor(config["num_attention_heads"], width_, "hidden_size");
    const Activation activation = read_activation(config["hidden_act"], Activation::GeluTanh);
    const std::string root = "model.vision_model.";
    const auto norm = [&](const std::string& name) {
        return Norm::layer(checkpoint, name, width_, config["layer_norm_eps"].as<float>());
    };
    const auto square = [&](const std::string& name) { return checkpoint.dense(name, width_, width_); };
    const Tensor position_table =
        checkpoint.tensor(root + "embeddings.position_embedding.weight", {patches_.count, width_});
    const Dense patch_embedding{checkpoint.tensor(root + "embeddings.patch_embedding.weight",
                                                  {width_, Image::kChannels, patch_edge_, patch_edge_}),
                                checkpoint.vector(root + "embeddings.patch_embedding.bias", width_)};

    encoder_ = backend.graph_on_device();
    Layers& graph = *encoder_;
    pixels_ = graph.input(patches_, patch_embedding.weight.columns);
    const Value positions = graph.input(patches_, width_);
    for (std::size_t row = 0; row < patches_.count; ++row)
        position_table.read_rows(patch_order_[row], 1, graph.data(positions) + row * width_);

    // The tower is bound by arithmetic, not by memory, so 4 bits would only cost accuracy.
    const auto linear = [&](const Value& x, Linear layer) {
        layer.sensitive = true;
        return graph.linear(x, layer);
    };
    Value x = linear(pixels_, {.weights = {patch_embedding}, .residual = positions});
    for (std::size_t index = 0; index < config["num_hidden_layers"].dimension(kMaxLayers); ++index) {
        const std::string layer = root + "encoder.layers." + std::to_string(index) + ".",
                          attention = layer + "self_attn.";
        Value y = linear(
            x, {.norm = norm(layer + "layer_norm1"),
                .weights = {square(attention + "q_proj"), square(attention + "k_proj"), square(attention + "v_proj")}});
        x = linear(graph.full_attention(y, heads), {.weights = {square(attention + "out_proj")}, .residual = x});

        y = linear(x, {.norm = norm(layer + "layer_norm2"),
                       .weights = {checkpoint.dense(layer + "mlp.fc1", hidden, width_)},
                       .activation = activation});
        x = linear(y, {.weights = {checkpoint.dense(layer + "mlp.fc2", width_, hidden)}, .residual = x});
    }
    graph.compile(graph.norm(x, norm(root + "post_layernorm")));
}

void VisionTower::build_connector(Backend& backend) {
    const std::size_t merged_width = patches_.count / tokens_.count * width_;
    const Dense projection =
        backend.checkpoint().dense("model.connector.modality_projection.proj", text_width_, merged_width);
    connector_ = backend.graph_on_device();
    merged_patches_ = connector_->input(tokens_, merged_width);
    connector_->compile(connector_->linear(merged_patches_, {.weights = {projection}, .sensitive = true}));
}

std::vector<float> VisionTower::encode(const Image& tile) {
    float* out = encoder_->data(pixels_);
    for (const std::size_t patch : patch_order_) {
        const std::size_t top = patch / patches_across_ * patch_edge_, left = patch % patches_across_ * patch_edge_;
        for (std::size_t channel = 0; channel < Image::kChannels; ++channel)
            for (std::size_t y = top; y < top + patch_edge_; ++y)
                for (std::size_t x = left; x < left + patch_edge_; ++x)
                    *out++ = tiling_.normalized(channel, tile.rgb[(y * tile.width + x) * Image::kChannels + channel]);
    }
    std::vector<float> embeddings(tokens_.count * text_width_);
    encoder_->run(connector_->data(merged_patches_));
    connector_->run(embeddings.data());
    return embeddings;
}

}  // namespace vinostream
