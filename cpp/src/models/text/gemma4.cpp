#include <cmath>
#include <numbers>

#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/experts.hpp"
#include "models/text/rope.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kGemma4Defaults = R"({
    "vocab_size": 262144, "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "global_head_dim": 512,
    "max_position_embeddings": 131072, "sliding_window": 512, "tie_word_embeddings": true,
    "vocab_size_per_layer_input": 262144, "hidden_size_per_layer_input": 256, "rope_parameters": {
        "sliding_attention": {"rope_theta": 1e4},
        "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})";
/// The models without towers have no per-layer inputs either.
constexpr std::string_view kGemma4UnifiedDefaults =
    R"({"max_position_embeddings": 262144, "sliding_window": 1024, "hidden_size_per_layer_input": 0})";

/// Global layers have heads of their own size. Published configs say so in two fields, and transformers in a table.
HeadSizes read_heads(const Json& config, const Llama& model, std::size_t layer, bool global) {
    Json count = config["num_key_value_heads"], size = config["head_dim"];
    if (global && !config["per_layer_config"].present()) {
        size = config["global_head_dim"];
        if (config["attention_k_eq_v"].value_or(false))
            count = first_present(config["num_global_key_value_heads"], count);
    }
    for (const auto& [index, overrides] : config["per_layer_config"].fields()) {
        if (std::strtoul(index.c_str(), nullptr, 10) != layer) continue;
        for (const auto& [name, value] : overrides.fields())
            if (name != "head_dim" && name != "num_key_value_heads") refuse_if_set(value);
        count = first_present(overrides["num_key_value_heads"], count);
        size = first_present(overrides["head_dim"], size);
    }
    return {read_divisor(count, model.heads, "num_attention_heads"), size.dimension(4096)};
}

/// From the layer `caching` on, each reads the keys and values of the last one of its kind that has its own.
std::vector<Attention> read_attention(const Json& config, const Llama& model, std::size_t caching) {
    auto windows = read_windows(config, model.layers, [](std::size_t i) { return (i + 1) % 6 != 0; });
    windows.back() = 0;
    std::vector<Attention> layers;
    std::optional<std::size_t> last_of_kind[2];
    for (std::size_t i = 0; i < model.layers; ++i) {
        const bool global = windows[i] == 0;
        std::optional<std::size_t>& last = last_of_kind[global];
        const HeadSizes heads = read_heads(config, model, i, global);
        if (last && heads != layers[*last].heads)
            config["per_layer_config"].fail("must treat layers of one kind alike");
        if (!last && i >= caching) config["num_kv_shared_layers"].fail("leaves a layer with no keys to share");
        const Json rope = config["rope_parameters"][global ? "full_attention" : "sliding_attention"];
        layers.push_back(
            {.rotary = last ? layers[*last].rotary : read_rotary(config, heads.size, rope, rope["rope_theta"]),
             .scale = 1,
             .window = windows[i],
             .heads = heads,
             .keys_are_values = global && config["attention_k_eq_v"].value_or(false),
             .shares_with = i < caching ? std::nullopt : last});
        if (i < caching) last = i;
    }
    return layers;
}

Value gemma4_attention(const Llama& model, Attention options, const DecoderLayer& layer, const Value& x) {
    const std::size_t i = layer.index, width = model.width, size = options.heads->size;
    std::vector<Dense> weights = {model.dense(i, "self_attn.q_proj", model.heads * size, width)};
    options.query_norm = model.norm(i, "self_attn.q_norm", size);
    if (!options.shares_with) {
        const std::size_t keys = options.heads->count * size;
        weights.push_back(model.dense(i, "self_attn.k_proj", keys, width));
        if (!options.keys_are_values) weights.push_back(model.dense(i, "self_attn.v_proj", keys, width));
        options.key_norm = model.norm(i, "self_attn.k_norm", size);
        options.value_norm = Norm{std::vector<float>(size, 1), {}, model.epsilon};
    }
    Value y = layer.graph.linear(x, {.norm = model.norm(i, "input_layernorm", width), .weights = weights});
    y = layer.attend(y, std::move(options));
    return layer.graph.linear(y, {.weights = {model.dense(i, "self_attn.o_proj", width, y.width)}});
}

/// The experts stand beside the feed-forward network, whose output is `dense`.
Value add_experts(const Json& config, const Llama& model, const DecoderLayer& layer, const Value& x,
                  const Value& dense) {
    const std::size_t i = layer.index, width = model.width;
    const ExpertShape shape(config, config["num_experts"], config["top_k_experts"]);
    Norm router_norm{model.checkpoint.vector(model.name(i, "router.scale"), width), {}, model.epsilon};
    for (float& weight : router_norm.weight) weight /= std::sqrt(static_cast<float>(width));
    const Router router{.weight = shape.router(model, i, "router.proj"),
                        .chosen = shape.chosen,
                        .scales = model.checkpoint.vector(model.name(i, "router.per_expert_scale"), shape.count),
                        .norm = router_norm};
    const Value mixed = layer.mix(x, {model.norm(i, "pre_feedforward_layernorm_2", width), router,
                                      shape.experts(model, i, "experts"), model.activation});
    return layer.graph.norm(mixed, model.norm(i, "post_feedforward_layernorm_2", width),
                            layer.graph.norm(dense, model.norm(i, "post_feedforward_layernorm_1", width)));
}

/// Each layer takes in the token once more. Its table is half of the checkpoint, and is read from there by the row.
Value per_layer_input(const Json& config, const Llama& model, const DecoderLayer& layer, const Value& x) {
    const std::size_t i = layer.index, width = model.width, size = config["hidden_size_per_layer_input"].dimension();
    const Json entries = config["vocab_size_per_layer_input"];
    if (entries.dimension() < model.vocabulary) entries.fail("must not be below vocab_size");
    const Checkpoint& checkpoint = model.checkpoint;
    const Tensor table =
        checkpoint.tensor(model.root + "embed_tokens_per_layer.weight", {entries.dimension(), model.layers * size})
            .transposed()
            .slice(i * size, size)
            .transposed();
    const Dense projection = checkpoint.dense(model.root + "per_layer_model_projection", model.layers * size, width);
    // The projection is divided by the root of the width, which only the norm's epsilon notices.
    const Norm norm = Norm::rms(checkpoint, model.root + "per_layer_projection_norm", size,
                                model.epsilon * static_cast<float>(width));

    Layers& graph = layer.graph;
    const Value gate = graph.linear(
        x, {.weights = {model.dense(i, "per_layer_input_gate", size, width)}, .activation = model.activation});
    const Value projected =
        graph.norm(graph.linear(layer.embeddings, {.weights = {projection.slice(i * size, size)}}), norm);
    const auto look_up = [table, size, &pass = layer.pass, threads = layer.needs.backend.threads()](auto in,
                                                                                                    float* out) {
        constexpr float kHalfRoot = 1 / std::numbers::sqrt2_v<float>;
        parallel_for(threads, pass.ids.size(), [&](std::size_t row) {
            float* own = out + row * size;
            table.read_rows(pass.ids[row], 1, own);
            kernels::active().blend(own, std::sqrt(static_cast<float>(size)) * kHalfRoot, in[1] + row * size, kHalfRoot,
                                    size, own);
            kernels::active().finish({.values = own, .gated = in[0] + row * size}, size, own);
        });
    };
    const Value y = graph.op("per-layer input", {gate, projected}, *x.rows, size, look_up);
    return graph.linear(y, {.weights = {model.dense(i, "per_layer_projection", width, size)}});
}

}  // namespace

Architecture gemma4(const Json& given, const Checkpoint& checkpoint) {
    const bool unified = given["model_type"].as<std::string>().starts_with("gemma4_unified");
    const Json config =
        text_config(given).with_defaults(unified ? kGemma4UnifiedDefaults : "{}").with_defaults(kGemma4Defaults);
    refuse_unless(config["use_bidirectional_attention"], {"false", R"("vision")"});
    Llama model(config, checkpoint, {"final_logit_softcapping", "per_layer_config", "use_bidirectional_attention"});
    model.check_biases(config);
    model.tied = given["tie_word_embeddings"].value_or(model.tied);
    model.activation = read_activation(config["hidden_activation"], Activation::GeluTanh);
    const std::size_t caching =
        model.layers - std::min(model.layers, config["num_kv_shared_layers"].value_or<std::size_t>(0));
    const std::vector<Attention> attention = read_attention(config, model, caching);

    Architecture architecture = model.with_layers([=](const DecoderLayer& layer, Value x) {
        const std::size_t i = layer.index, width = model.width;
        const std::size_t hidden =
            model.hidden * (i >= caching && config["use_double_wide_mlp"].value_or(false) ? 2 : 1);
        const auto norm = [&](const char* name) { return model.norm(i, name, width); };
        Layers& graph = layer.graph;

        x = graph.norm(gemma4_attention(model, attention[i], layer, x), norm("post_attention_layernorm"), x);
        Value y = graph.linear(x, {.norm = norm("pre_feedforward_layernorm"),
                                   .weights = {model.dense(i, "mlp.gate_proj", hidden, width)},
                                   .activation = model.activation,
                                   .gated = model.dense(i, "mlp.up_proj", hidden, width)});
        y = graph.linear(y, {.weights = {model.dense(i, "mlp.down_proj", width, hidden)}});
        if (config["enable_moe_block"].value_or(false)) y = add_experts(config, model, layer, x, y);
        x = graph.norm(y, norm("post_feedforward_layernorm"), x);
        if (config["hidden_size_per_layer_input"].value_or<std::size_t>(0) > 0)
            x = graph.norm(per_layer_input(config, model, layer, x), norm("post_per_layer_input_norm"), x);

        const float scalar = model.checkpoint.vector(model.name(i, "layer_scalar"), 1)[0];
        return graph.op("scale", {x}, *x.rows, width, [scalar, width, rows = x.rows](auto in, float* out) {
            kernels::active().blend(in[0], scalar, in[0], 0, rows->count * width, out);
        });
    });
    architecture.embedding_scale = std::sqrt(static_cast<float>(model.width));
    architecture.caching_layers = caching;
    if (const Json cap = config["final_logit_softcapping"]; cap.present()) architecture.logit_cap = read_positive(cap);
    return architecture;
}

}  // namespace vinostream
