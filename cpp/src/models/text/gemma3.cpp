#include <cmath>

#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/llama.hpp"
#include "models/text/rope.hpp"

namespace vinostream {
namespace {

// The larger models' configs list only what differs from these.
constexpr std::string_view kGemmaDefaults = R"({
    "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
    "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256,
    "max_position_embeddings": 131072, "sliding_window": 4096, "sliding_window_pattern": 6,
    "rope_theta": 1e6, "rope_local_base_freq": 1e4, "tie_word_embeddings": true})";

}  // namespace

// From 4B up, a checkpoint has a vision tower too.
Architecture gemma3(const Json& given, const Checkpoint& checkpoint) {
    const Json config = text_config(given).with_defaults(kGemmaDefaults);
    Llama model(config, checkpoint);
    model.tied = given["tie_word_embeddings"].value_or(model.tied);
    model.norm_offset = 1;
    model.check_biases(config);
    model.activation = read_activation(config["hidden_activation"], Activation::GeluTanh);
    const float scale = 1 / std::sqrt(read_positive(config["query_pre_attn_scalar"]));

    // Five layers in six look only at a window, and rotate faster than the one that sees everything.
    const auto windows = read_windows(config, model.layers, [&](std::size_t i) {
        return (i + 1) % config["sliding_window_pattern"].dimension() != 0;
    });
    const Json rope = config["rope_parameters"];
    const auto local = read_rotary(config, model.head_dim, rope["sliding_attention"], config["rope_local_base_freq"]);
    const auto global = read_rotary(
        config, model.head_dim, first_present(config["rope_scaling"], rope["full_attention"]), config["rope_theta"]);

    Architecture architecture = model.with_layers([=](const DecoderLayer& layer, Value x) {
        const std::size_t i = layer.index, width = model.width;
        const auto norm = [&](const char* name, std::size_t size) { return model.norm(i, name, size); };
        Layers& graph = layer.graph;

        Value y = graph.linear(x, {.norm = norm("input_layernorm", width), .weights = model.qkv(i)});
        y = layer.attend(y, {.query_norm = norm("self_attn.q_norm", model.head_dim),
                             .key_norm = norm("self_attn.k_norm", model.head_dim),
                             .rotary = windows[i] ? local : global,
                             .scale = scale,
                             .window = windows[i]});
        y = graph.linear(y, {.weights = {model.attention_output(i)}});
        x = graph.norm(y, norm("post_attention_layernorm", width), x);

        y = graph.linear(x, {.norm = norm("pre_feedforward_layernorm", width),
                             .weights = {model.gate(i)},
                             .activation = model.activation,
                             .gated = model.up(i)});
        y = graph.linear(y, {.weights = {model.down(i)}});
        return graph.norm(y, norm("post_feedforward_layernorm", width), x);
    });
    architecture.embedding_scale = std::sqrt(static_cast<float>(model.width));
    return architecture;
}

}  // namespace vinostream
