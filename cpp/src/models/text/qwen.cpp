#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/llama.hpp"
#include "models/text/rope.hpp"

namespace vinostream {
namespace {

/// The upper layers have a sliding window, if it is switched on.
std::vector<std::size_t> read_qwen_windows(const Json& given, std::size_t layers) {
    if (!given["use_sliding_window"].value_or(false)) return std::vector<std::size_t>(layers);
    const Json config = given.with_defaults(R"({"sliding_window": 4096, "max_window_layers": 28})");
    return read_windows(config, layers,
                        [&](std::size_t i) { return i >= config["max_window_layers"].as<std::size_t>(); });
}

}  // namespace

// Llama with biases on queries, keys and values, which the checkpoint brings. Qwen2.5 is the same.
Architecture qwen2(const Json& config, const Checkpoint& checkpoint) {
    const Llama model(config, checkpoint);
    const auto rotary = read_rotary(config, model.head_dim);
    const auto windows = read_qwen_windows(config, model.layers);
    return model.with_attention([=](std::size_t i) { return Attention{.rotary = rotary, .window = windows[i]}; });
}

// In place of the biases, each head's queries and keys are normalised.
Architecture qwen3(const Json& config, const Checkpoint& checkpoint) {
    const Llama model(config.with_defaults(R"({"head_dim": 128})"), checkpoint);
    model.check_biases(config);
    const auto rotary = read_rotary(config, model.head_dim);
    const auto windows = read_qwen_windows(config, model.layers);
    return model.with_attention([=](std::size_t i) {
        return Attention{.query_norm = model.norm(i, "self_attn.q_norm", model.head_dim),
                         .key_norm = model.norm(i, "self_attn.k_norm", model.head_dim),
                         .rotary = rotary,
                         .window = windows[i]};
    });
}

}  // namespace vinostream
