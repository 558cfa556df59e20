#include "models/config.hpp"
#include "models/families.hpp"

namespace vinostream {

Architecture llama(const Json& config, const Checkpoint& checkpoint) {
    const std::size_t width = config["hidden_size"].dimension();
    const std::size_t hidden = config["intermediate_size"].dimension();
    const std::size_t vocabulary = config["vocab_size"].dimension();
    const std::size_t heads = config["num_attention_heads"].dimension();
    const std::size_t kv_heads = config["num_key_value_heads"].present()
                                     ? read_divisor(config["num_key_value_heads"], heads, "num_attention_heads")
                                     : heads;
    const std::size_t head_dim = config["head_dim"].present()
                                     ? config["head_dim"].dimension(4096)
                                     : width / read_divisor(config["num_attention_heads"], width, "hidden_size");
    const float epsilon = config["rms_norm_eps"].value_or(1e-6f);
    const Activation activation = read_activation(config["hidden_act"], Activation::Silu);
    const auto rotary = read_rotary(config, head_dim);

    const auto layer = [=, &checkpoint](const DecoderLayer& layer, Value x) {
        const std::string prefix = "model.layers." + std::to_string(layer.index) + ".";
        const auto norm = [&](const char* name) { return Norm::rms(checkpoint, prefix + name, width, epsilon); };
        const auto dense = [&](const char* name, std::size_t outputs, std::size_t inputs) {
            return checkpoint.dense(prefix + name, outputs, inputs);
        };
        Layers& graph = layer.graph;
        const Value qkv = graph.linear(x, {.norm = norm("input_layernorm"),
                                           .weights = {dense("self_attn.q_proj", heads * head_dim, width),
                                                       dense("self_attn.k_proj", kv_heads * head_dim, width),
                                                       dense("self_attn.v_proj", kv_heads * head_dim, width)}});
        const Value attended = layer.attend(qkv, {.rotary = rotary});
        x = graph.linear(attended, {.weights = {dense("self_attn.o_proj", width, heads * head_dim)}, .residual = x});
        const Value gated = graph.linear(x, {.norm = norm("post_attention_layernorm"),
                                             .weights = {dense("mlp.gate_proj", hidden, width)},
                                             .activation = activation,
                                             .gated = dense("mlp.up_proj", hidden, width)});
        return graph.linear(gated, {.weights = {dense("mlp.down_proj", width, hidden)}, .residual = x});
    };

    const bool tied = config["tie_word_embeddings"].value_or(false);
    return {.context = config["max_position_embeddings"].dimension(),
            .layers = config["num_hidden_layers"].dimension(),
            .kv_heads = kv_heads,
            .head_dim = head_dim,
            .embedding = checkpoint.tensor("model.embed_tokens.weight", {vocabulary, width}),
            .layer = layer,
            .final_norm = Norm::rms(checkpoint, "model.norm", width, epsilon),
            .head = tied ? std::nullopt : std::optional(checkpoint.dense("lm_head", vocabulary, width))};
}

}  // namespace vinostream
