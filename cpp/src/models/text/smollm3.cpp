#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/llama.hpp"
#include "models/text/rope.hpp"

namespace vinostream {
namespace {

/// Despite its name, `no_rope_layers` has a 1 for each layer that does rotate.
std::vector<std::size_t> read_rotating_layers(const Json& config, std::size_t layers) {
    auto rotates = config["no_rope_layers"].as_list<std::size_t>();
    if (!config["no_rope_layers"].present())
        for (std::size_t i = 1; i <= layers; ++i) rotates.push_back(i % config["no_rope_layer_interval"].dimension());
    if (rotates.size() < layers) config["no_rope_layers"].fail("must have an entry for each layer");
    return rotates;
}

}  // namespace

// Llama in which every fourth layer has no position embedding.
Architecture smollm3(const Json& given, const Checkpoint& checkpoint) {
    const Json config = given.with_defaults(
        R"({"num_key_value_heads": 4, "rope_theta": 2e6, "no_rope_layer_interval": 4, "tie_word_embeddings": true})");
    const Llama model(config, checkpoint);
    model.check_biases(config);
    const auto rotary = read_rotary(config, model.head_dim);
    const auto rotates = read_rotating_layers(config, model.layers);
    const auto windows = read_windows(config, model.layers, [&](std::size_t i) {
        return config["use_sliding_window"].value_or(false) && !rotates[i];
    });
    return model.with_attention(
        [=](std::size_t i) { return Attention{.rotary = rotates[i] ? rotary : nullptr, .window = windows[i]}; });
}

}  // namespace vinostream
