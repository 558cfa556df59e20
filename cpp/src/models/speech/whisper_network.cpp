#include "models/speech/whisper_network.hpp"

#include "models/config.hpp"

namespace vinostream {
namespace {

std::string layer_name(const char* stack, std::size_t index) {
    return std::string("model.") + stack + ".layers." + std::to_string(index) + ".";
}

WhisperNetwork::Stack read_stack(const Json& config, const std::string& name) {
    return {config[name + "_layers"].dimension(1024),
            read_divisor(config[name + "_attention_heads"], config["d_model"].dimension(), "d_model"),
            config[name + "_ffn_dim"].dimension()};
}

}  // namespace

WhisperNetwork::WhisperNetwork(const Json& config, const Checkpoint& checkpoint)
    : checkpoint(checkpoint),
      width(config["d_model"].dimension()),
      mel_bins(config["num_mel_bins"].dimension(1024)),
      vocabulary(config["vocab_size"].dimension()),
      audio_positions(config["max_source_positions"].dimension()),
      text_positions(config["max_target_positions"].dimension()),
      encoding(read_stack(config, "encoder")),
      decoding(read_stack(config, "decoder")),
      activation(read_activation(config["activation_function"], Activation::Gelu)),
      tied(config["tie_word_embeddings"].value_or(true)) {}

Value WhisperNetwork::encoder(Layers& graph, const Value& features, const Value& positions,
                              const kernels::Tail* tail) const {
    const auto convolution = [&](const std::string& name, std::size_t channels) {
        return Dense{checkpoint.tensor(name + ".weight", {width, channels, 3}),
                     checkpoint.vector(name + ".bias", width)};
    };
    Value x = graph.linear(graph.unfold(features, 1, *features.rows),
                           {.weights = {convolution("model.encoder.conv1", mel_bins)}, .activation = Activation::Gelu});
    x = graph.linear(graph.unfold(x, 2, *positions.rows), {.weights = {convolution("model.encoder.conv2", width)},
                                                           .activation = Activation::Gelu,
                                                           .residual = positions});
    for (std::size_t index = 0; index < encoding.layers; ++index) {
        const std::string layer = layer_name("encoder", index);
        x = self_attention(graph, x, layer,
                           [&](const Value& qkv) { return graph.full_attention(qkv, encoding.heads, tail); });
        x = feed_forward(graph, x, layer, encoding.hidden);
    }
    return graph.norm(x, norm("model.encoder.layer_norm"));
}

Value WhisperNetwork::cross_keys_and_values(Layers& graph, const Value& audio, std::size_t layer) const {
    const std::string attention = layer_name("decoder", layer) + "encoder_attn.";
    return graph.linear(audio, {.weights = {square(attention + "k_proj"), square(attention + "v_proj")}});
}

Architecture WhisperNetwork::decoder(std::function<Value(const DecoderLayer&, const Value&)> attend_to_audio) const {
    const auto build_layer = [this, attend_to_audio](const DecoderLayer& layer, Value x) {
        const std::string name = layer_name("decoder", layer.index);
        Layers& graph = layer.graph;
        x = self_attention(graph, x, name, [&](const Value& qkv) { return layer.attend(qkv, {}); });
        const Value queries = graph.linear(
            x, {.norm = norm(name + "encoder_attn_layer_norm"), .weights = {square(name + "encoder_attn.q_proj")}});
        x = graph.linear(attend_to_audio(layer, queries),
                         {.weights = {square(name + "encoder_attn.out_proj")}, .residual = x});
        return feed_forward(graph, x, name, decoding.hidden);
    };
    return {
        .model_type = "whisper",
        .context = text_positions,
        .layers = decoding.layers,
        .kv_heads = decoding.heads,
        .head_dim = width / decoding.heads,
        .embeddings = Embeddings::read(checkpoint, "model.decoder.embed_tokens", "proj_out", vocabulary, width, tied),
        .positions = checkpoint.tensor("model.decoder.embed_positions.weight", {text_positions, width}),
        .layer = build_layer,
        .final_norm = norm("model.decoder.layer_norm")};
}

Value WhisperNetwork::self_attention(Layers& graph, const Value& x, const std::string& layer,
                                     const std::function<Value(const Value&)>& attend) const {
    const std::string name = layer + "self_attn";
    const Value qkv =
        graph.linear(x, {.norm = norm(name + "_layer_norm"),
                         .weights = {square(name + ".q_proj"), square(name + ".k_proj"), square(name + ".v_proj")}});
    return graph.linear(attend(qkv), {.weights = {square(name + ".out_proj")}, .residual = x});
}

Value WhisperNetwork::feed_forward(Layers& graph, const Value& x, const std::string& layer, std::size_t hidden) const {
    const Value expanded = graph.linear(x, {.norm = norm(layer + "final_layer_norm"),
                                            .weights = {checkpoint.dense(layer + "fc1", hidden, width)},
                                            .activation = activation});
    return graph.linear(expanded, {.weights = {checkpoint.dense(layer + "fc2", width, hidden)}, .residual = x});
}

}  // namespace vinostream
