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

Llama::Llama(const Json& config, const Checkpoint& checkpoint, const std::vector<std::string>& handles)
    : checkpoint(checkpoint),
      root(decoder_root(checkpoint)),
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
      tied(config["tie_word_embeddings"].value_or(false)) {
    for (const char* field :
         {"attn_logit_softcapping", "final_logit_softcapping", "per_layer_config", "use_bidirectional_attention"})
        if (!std::ranges::count(handles, field)) refuse_unless(config[field], {"false", "{}"});
    refuse_unless(config["is_causal"], {"true"});
    for (const Json& name : config["architectures"].elements())
        if (name.dump().find("Bidirectional") != std::string::npos) refuse_if_set(name);
}

Architecture Llama::with_attention(std::function<Attention(std::size_t)> attention) const {
    return with_layers([*this, attention](const DecoderLayer& layer, Value x) {
        return feed_forward(layer, self_attention(layer, x, attention(layer.index)));
    });
}

Value Llama::self_attention(const DecoderLayer& layer, const Value& x, Attention options) const {
    const std::size_t i = layer.index;
    const Value projected = layer.graph.linear(x, {.norm = norm(i, "input_layernorm", width), .weights = qkv(i)});
    const Value attended = layer.attend(projected, std::move(options));
    return layer.graph.linear(attended, {.weights = {attention_output(i)}, .residual = x});
}

Value Llama::feed_forward(const DecoderLayer& layer, const Value& x) const {
    const std::size_t i = layer.index;
    const Value gated = layer.graph.linear(x, {.norm = norm(i, "post_attention_layernorm", width),
                                               .weights = {gate(i)},
                                               .activation = activation,
                                               .gated = up(i)});
    return layer.graph.linear(gated, {.weights = {down(i)}, .residual = x});
}

Architecture Llama::with_layers(std::function<Value(const DecoderLayer&, Value)> layer) const {
    const char* head = root.starts_with("language_model.") ? "language_model.lm_head" : "lm_head";
    return {.context = context,
            .layers = layers,
            .kv_heads = kv_heads,
            .head_dim = head_dim,
            .embeddings = Embeddings::read(checkpoint, root + "embed_tokens", head, vocabulary, width, tied),
            .layer = std::move(layer),
            .final_norm = read_norm(root + final_norm_name, width)};
}

void Llama::check_biases(const Json& config) const {
    for (const auto& [field, name] : {std::pair("attention_bias", "self_attn.q_proj"), {"mlp_bias", "mlp.up_proj"}}) {
        const std::string bias = root + "layers.0." + name + ".bias";
        if (config[field].value_or(false) != checkpoint.has(bias))
            config[field].fail(checkpoint.has(bias) ? "is off, but the checkpoint has " + bias
                                                    : "is on, but the checkpoint lacks " + bias);
    }
}

std::string Llama::name(std::size_t layer, const std::string& part) const {
    return root + "layers." + std::to_string(layer) + "." + part;
}

Norm Llama::read_norm(const std::string& name, std::size_t size) const {
    Norm norm = Norm::rms(checkpoint, name, size, epsilon);
    for (float& weight : norm.weight) weight += norm_offset;
    return norm;
}

Norm Llama::norm(std::size_t layer, const std::string& name, std::size_t size) const {
    return read_norm(this->name(layer, name), size);
}

Dense Llama::dense(std::size_t layer, const std::string& name, std::size_t outputs, std::size_t inputs) const {
    return checkpoint.dense(this->name(layer, name), outputs, inputs);
}

Dense Llama::filter(std::size_t layer, const std::string& name, std::size_t channels, const Json& taps) const {
    const std::string prefix = this->name(layer, name);
    return {checkpoint.tensor(prefix + ".weight", {channels, 1, taps.dimension(kernels::CausalConvolution::kMaxTaps)}),
            checkpoint.has(prefix + ".bias") ? checkpoint.vector(prefix + ".bias", channels) : std::vector<float>()};
}

std::vector<Dense> Llama::qkv(std::size_t layer) const {
    return {dense(layer, "self_attn.q_proj", heads * head_dim, width),
            dense(layer, "self_attn.k_proj", kv_heads * head_dim, width),
            dense(layer, "self_attn.v_proj", kv_heads * head_dim, width)};
}

}  // namespace vinostream
