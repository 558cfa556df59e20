#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/llama.hpp"
#include "models/text/rope.hpp"

namespace vinostream {

// Phi-3 and Phi-4: Llama with its projections stored together, LongRoPE, and heads that may rotate only in part.
Architecture phi3(const Json& given, const Checkpoint& checkpoint) {
    const Json config = given.with_defaults(R"({"rms_norm_eps": 1e-5, "original_max_position_embeddings": 4096})");
    const Llama model(config, checkpoint);
    const auto rotary = read_rotary(config, model.head_dim);
    const auto windows = read_windows(config, model.layers, [](std::size_t) { return true; });

    return model.with_layers([=](const DecoderLayer& layer, Value x) {
        const std::size_t i = layer.index, width = model.width, hidden = model.hidden;
        const Dense qkv =
            model.dense(i, "self_attn.qkv_proj", (model.heads + 2 * model.kv_heads) * model.head_dim, width);
        const Dense gate_and_up = model.dense(i, "mlp.gate_up_proj", 2 * hidden, width);
        Layers& graph = layer.graph;

        const Value projected = graph.linear(x, {.norm = model.norm(i, "input_layernorm", width), .weights = {qkv}});
        const Value attended = layer.attend(projected, {.rotary = rotary, .window = windows[i]});
        x = graph.linear(attended, {.weights = {model.attention_output(i)}, .residual = x});

        const Value gated = graph.linear(x, {.norm = model.norm(i, "post_attention_layernorm", width),
                                             .weights = {gate_and_up.slice(0, hidden)},
                                             .activation = model.activation,
                                             .gated = gate_and_up.slice(hidden, hidden)});
        return graph.linear(gated, {.weights = {model.down(i)}, .residual = x});
    });
}

}  // namespace vinostream
