#include "models/text/llama.hpp"

#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/rope.hpp"

namespace vinostream {

Architecture llama(const Json& config, const Checkpoint& checkpoint) {
    const Llama model(config, checkpoint);
    model.check_biases(config);
    return model.with_attention(
        [rotary = read_rotary(config, model.head_dim)](std::size_t) { return Attention{.rotary = rotary}; });
}

Llama::Llama(const Json& config, const Checkpoint& checkpoint, std::string root)
    : checkpoint(checkpoint),
      root(std::move(root)),
      width(config["hidden_size"].dimension()),
      hidden(config["intermediate_size"].dimension()),
      vocabulary(config["vocab_size"].dimension()),
      context(config["max_position_embeddings"].dimension()),
      layers(config["num_hidden_layers"].dimension(kMaxLayers)),
      heads(config["num_attention_heads"].dimension()),
      kv_heads(config["num_key_value_heads"].present()
                   ? read_divisor(config["num_key_value_heads"], heads, "num_attention_heads")
                   : heads),
      head_dim(config["head_dim"].present()
                   ? config["head_dim"].dimension(4096)
                   : width / read_divisor(config["num_attention_heads"], width, "hidden_size")),
      epsilon(config["rms_norm_eps"].value_or(1e-6f)),
      activation(read_activation(config["hidden_act"], Activation::Silu)),
      tied(config["tie_word_embeddings"].value_or(false)) {}

Architecture Llama::with_attention(std::function<Attention(std::size_t)> attention) const {
    return with_layers([*this, attention](const DecoderLayer& layer, Value x) {
        const std::size_t i = layer.index;
        Layers& graph = layer.graph;

        const Value projected = graph.linear(x, {.norm = norm(i, "input_layernorm", width), .weights = qkv(i)});
        x = graph.linear(layer.attend(projected, attention(i)), {.weights = {attention_output(i)}, .residual = x});

        const Value gated = graph.linear(x, {.norm = norm(i, "post_attention_layernorm", width),
                                             .weights = {gate(i)},
                                             .activation = activation,
                                             .gated = up(i)});
        return graph.linear(gated, {.weights = {down(i)}, .residual = x});
    });
}

Architecture Llama::with_layers(std::function<Value(const DecoderLayer&, Value)> layer) const {
    return {.context = context,
            .layers = layers,
            .kv_heads = kv_heads,
            .head_dim = head_dim,
            .embedding = checkpoint.tensor(root + "embed_tokens.weight", {vocabulary, width}),
            .layer = std::move(layer),
            .final_norm = Norm::rms(checkpoint, root + "norm", width, epsilon),
            .head = tied ? std::nullopt : std::optional(checkpoint.dense(head_name, vocabulary, width))};
}

void Llama::check_biases(const Json& config) const {
    for (const auto& [field, name] : {std::pair("attention_bias", "self_attn.q_proj"), {"mlp_bias", "mlp.up_proj"}}) {
        const std::string bias = root + "layers.0." + name + ".bias";
        if (config[field].value_or(false) != checkpoint.has(bias))
            config[field].fail(checkpoint.has(bias) ? "is off, but the checkpoint has " + bias
                                                    : "is on, but the checkpoint lacks " + bias);
    }
}

Norm Llama::norm(std::size_t layer, const std::string& name, std::size_t size) const {
    return Norm::rms(checkpoint, root + "layers." + std::to_string(layer) + "." + name, size, epsilon);
}

Dense Llama::dense(std::size_t layer, const std::string& name, std::size_t outputs, std::size_t inputs) const {
    return checkpoint.dense(root + "layers." + std::to_string(layer) + "." + name, outputs, inputs);
}

std::vector<Dense> Llama::qkv(std::size_t layer) const {
    return {dense(layer, "self_attn.q_proj", heads * head_dim, width),
            dense(layer, "self_attn.k_proj", kv_heads * head_dim, width),
            dense(layer, "self_attn.v_proj", kv_heads * head_dim, width)};
}

}  // namespace vinostream
