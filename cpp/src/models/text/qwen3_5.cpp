#include "graph/recurrent_layers.hpp"
#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/experts.hpp"
#include "models/text/rope.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kQwen35Defaults = R"({
    "vocab_size": 248320, "intermediate_size": 12288, "num_attention_heads": 16, "head_dim": 256,
    "max_position_embeddings": 32768, "partial_rotary_factor": 0.25, "full_attention_interval": 4,
    "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
    "linear_num_key_heads": 16, "linear_num_value_heads": 32, "moe_intermediate_size": 512,
    "shared_expert_intermediate_size": 512, "num_experts": 256, "num_experts_per_tok": 8})";

Value delta_net(const Json& config, const Llama& model, const DecoderLayer& layer, const Value& x) {
    const std::size_t i = layer.index, heads = config["linear_num_value_heads"].dimension(4096);
    const std::size_t key_heads = read_divisor(config["linear_num_key_heads"], heads, "linear_num_value_heads");
    const std::size_t key_dim = config["linear_key_head_dim"].dimension(4096);
    const std::size_t value_dim = config["linear_value_head_dim"].dimension(4096);
    const std::size_t values = heads * value_dim, channels = 2 * key_heads * key_dim + values;
    const auto name = [&](const std::string& part) { return model.name(i, "linear_attn." + part); };
    const auto dense = [&](const char* part, std::size_t outputs) {
        return model.checkpoint.dense(name(part), outputs, model.width);
    };
    const Norm norm = model.norm(i, "input_layernorm", model.width);

    const Value projected =
        layer.graph.linear(x, {.norm = norm, .weights = {dense("in_proj_qkv", channels), dense("in_proj_z", values)}});
    // An error in these would stay in the state.
    const Value gates = layer.graph.linear(
        x, {.norm = norm, .weights = {dense("in_proj_b", heads), dense("in_proj_a", heads)}, .sensitive = true});
    const Value y =
        layer.delta_rule(projected, gates,
                         {.key_heads = key_heads,
                          .value_heads = heads,
                          .key_dim = key_dim,
                          .value_dim = value_dim,
                          .filter = {model.filter(i, "linear_attn.conv1d", channels, config["linear_conv_kernel_dim"]),
                                     model.activation},
                          .log_rates = model.checkpoint.vector(name("A_log"), heads),
                          .step_biases = model.checkpoint.vector(name("dt_bias"), heads),
                          .output_norm = Norm::rms(model.checkpoint, name("norm"), value_dim, model.epsilon)});
    return layer.graph.linear(
        y, {.weights = {model.dense(i, "linear_attn.out_proj", model.width, values)}, .residual = x});
}

Value gated_attention(const Llama& model, std::shared_ptr<Rotary> rotary, const DecoderLayer& layer, const Value& x) {
    const std::size_t i = layer.index, size = model.head_dim;
    // The checkpoint has each head's gate below its query.
    const Dense both = model.dense(i, "self_attn.q_proj", 2 * model.heads * size, model.width);
    std::vector<Dense> weights;
    for (std::size_t head = 0; head < model.heads; ++head) weights.push_back(both.slice(2 * head * size, size));
    for (const char* name : {"self_attn.k_proj", "self_attn.v_proj"})
        weights.push_back(model.dense(i, name, model.kv_heads * size, model.width));
    for (std::size_t head = 0; head < model.heads; ++head) weights.push_back(both.slice((2 * head + 1) * size, size));

    Value y = layer.graph.linear(x, {.norm = model.norm(i, "input_layernorm", model.width), .weights = weights});
    y = layer.attend(y, {.query_norm = model.norm(i, "self_attn.q_norm", size),
                         .key_norm = model.norm(i, "self_attn.k_norm", size),
                         .rotary = std::move(rotary),
                         .gated = true});
    return layer.graph.linear(y, {.weights = {model.attention_output(i)}, .residual = x});
}

Value with_shared_expert(const Json& config, const Llama& model, const DecoderLayer& layer, const Value& x) {
    const ExpertShape shape(config, config["num_experts"], config["num_experts_per_tok"]);
    const std::size_t i = layer.index, width = model.width,
                      hidden = config["shared_expert_intermediate_size"].dimension();
    const Expert shared{model.dense(i, "mlp.shared_expert.gate_proj", hidden, width).weight,
                        model.dense(i, "mlp.shared_expert.up_proj", hidden, width).weight,
                        model.dense(i, "mlp.shared_expert.down_proj", width, hidden).weight};
    return layer.mix(x,
                     {.norm = model.norm(i, "post_attention_layernorm", width),
                      .router = {shape.router(model, i, "mlp.gate"), shape.chosen},
                      .routed = shape.experts(model, i, "mlp.experts"),
                      .activation = model.activation,
                      .shared = {{shared, model.dense(i, "mlp.shared_expert_gate", 1, width).weight}}},
                     x);
}

}  // namespace

// Three layers in four are Gated DeltaNet. For text alone, its rotary embedding of three axes is the usual one.
Architecture qwen3_5(const Json& given, const Checkpoint& checkpoint) {
    const Json config = text_config(given).with_defaults(kQwen35Defaults);
    refuse_unless(config["attn_output_gate"], {"true"});
    refuse_unless(config["output_gate_type"], {R"("silu")", R"("swish")"});
    refuse_unless(config["mlp_only_layers"], {"[]"});
    Llama model(config, checkpoint);
    model.tied |= given["tie_word_embeddings"].value_or(false);
    model.norm_offset = 1;
    const auto rotary = read_rotary(config, model.head_dim);
    const auto recurrent = read_layer_types(config, model.layers, "linear_attention", [&](std::size_t i) {
        return (i + 1) % config["full_attention_interval"].dimension() != 0;
    });
    const bool has_experts = given["model_type"].as<std::string>().starts_with("qwen3_5_moe");

    return model.with_layers([=](const DecoderLayer& layer, Value x) {
        x = recurrent[layer.index] ? delta_net(config, model, layer, x) : gated_attention(model, rotary, layer, x);
        return has_experts ? with_shared_expert(config, model, layer, x) : model.feed_forward(layer, x);
    });
}

}  // namespace vinostream
