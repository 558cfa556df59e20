#include "graph/recurrent_layers.hpp"
#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/experts.hpp"
#include "models/text/rope.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kLfm2Defaults = R"({
    "vocab_size": 65536, "intermediate_size": 12288, "num_key_value_heads": 8, "max_position_embeddings": 128000,
    "norm_eps": 1e-5, "rope_theta": 1e6, "tie_word_embeddings": true, "conv_L_cache": 3, "block_multiple_of": 256,
    "block_ffn_dim_multiplier": 1.0, "num_dense_layers": 2, "num_experts": 32, "num_experts_per_tok": 4,
    "moe_intermediate_size": 1792, "routed_scaling_factor": 1.0})";

/// The config states the width that the network would have without its gate.
std::size_t read_adjusted_width(const Json& config) {
    const std::size_t stated = first_present(config["block_ff_dim"], config["intermediate_size"]).dimension();
    if (!config["block_auto_adjust_ff_dim"].value_or(true)) return stated;
    const std::size_t gated = 2 * stated / 3;
    const Json multiplier = config["block_ffn_dim_multiplier"];
    if (!multiplier.present()) return gated;
    if (read_positive(multiplier) > 1024) multiplier.fail("must be at most 1024");
    return kernels::round_up(static_cast<std::size_t>(multiplier.as<double>() * static_cast<double>(gated)),
                             config["block_multiple_of"].dimension());
}

Value lfm2_experts(const Json& config, const Llama& model, const DecoderLayer& layer, const Value& x) {
    const std::size_t i = layer.index;
    const ExpertShape shape(config, config["num_experts"], config["num_experts_per_tok"]);
    Router router{.weight = shape.router(model, i, "feed_forward.gate"),
                  .chosen = shape.chosen,
                  .normalized = config["norm_topk_prob"].value_or(true),
                  .sigmoid = true,
                  .scales = std::vector(shape.count, read_positive(config["routed_scaling_factor"]))};
    if (config["use_expert_bias"].value_or(true))
        router.biases = model.checkpoint.vector(model.name(i, "feed_forward.expert_bias"), shape.count);
    return layer.mix(x,
                     {.norm = model.norm(i, "ffn_norm", model.width),
                      .router = router,
                      .routed = shape.experts(model, i, "feed_forward.experts", {"w1", "w3", "w2"})},
                     x);
}

}  // namespace

// Most layers mix tokens by a gated short convolution, and a few by attention.
Architecture lfm2(const Json& given, const Checkpoint& checkpoint) {
    const Json config = text_config(given).with_defaults(kLfm2Defaults);
    for (const char* field : {"block_use_swiglu", "use_pos_enc"}) refuse_unless(config[field], {"true"});
    const bool has_experts = config["model_type"].value_or<std::string>("lfm2") == "lfm2_moe";
    Llama model(config, checkpoint);
    model.epsilon = config["norm_eps"].as<float>();
    model.tied = config["tie_embedding"].value_or(model.tied);
    model.final_norm_name = "embedding_norm";
    if (!has_experts) model.hidden = read_adjusted_width(config);
    const std::size_t dense_layers = has_experts ? config["num_dense_layers"].as<std::size_t>() : model.layers;
    const auto rotary = read_rotary(config, model.head_dim);
    const auto convolves = read_layer_types(config, model.layers, "conv", [&](std::size_t i) {
        return config["full_attn_idxs"].present() &&
               !std::ranges::count(config["full_attn_idxs"].as_list<std::size_t>(), i);
    });

    return model.with_layers([=](const DecoderLayer& layer, Value x) {
        const std::size_t i = layer.index, width = model.width, hidden = model.hidden;
        const Norm norm = model.norm(i, "operator_norm", width);
        Layers& graph = layer.graph;

        Value y;
        if (convolves[i]) {
            y = graph.linear(x, {.norm = norm, .weights = {model.dense(i, "conv.in_proj", 3 * width, width)}});
            y = layer.convolve(y, {model.filter(i, "conv.conv", width, config["conv_L_cache"]), Activation::None});
        } else {
            y = layer.attend(graph.linear(x, {.norm = norm, .weights = model.qkv(i)}),
                             {.query_norm = model.norm(i, "self_attn.q_layernorm", model.head_dim),
                              .key_norm = model.norm(i, "self_attn.k_layernorm", model.head_dim),
                              .rotary = rotary});
        }
        const Dense output = model.dense(i, convolves[i] ? "conv.out_proj" : "self_attn.out_proj", width, y.width);
        x = graph.linear(y, {.weights = {output}, .residual = x});

        if (i >= dense_layers) return lfm2_experts(config, model, layer, x);
        y = graph.linear(x, {.norm = model.norm(i, "ffn_norm", width),
                             .weights = {model.dense(i, "feed_forward.w1", hidden, width)},
                             .activation = Activation::Silu,
                             .gated = model.dense(i, "feed_forward.w3", hidden, width)});
        return graph.linear(y, {.weights = {model.dense(i, "feed_forward.w2", width, hidden)}, .residual = x});
    });
}

}  // namespace vinostream
