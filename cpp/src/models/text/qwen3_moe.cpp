#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/experts.hpp"
#include "models/text/rope.hpp"

namespace vinostream {

// Qwen3 with experts in the place of most feed-forward networks, or of all.
Architecture qwen3_moe(const Json& given, const Checkpoint& checkpoint) {
    const Json config = given.with_defaults(R"({
        "num_key_value_heads": 4, "intermediate_size": 6144, "moe_intermediate_size": 768, "num_experts": 128,
        "num_experts_per_tok": 8, "decoder_sparse_step": 1, "sliding_window": 4096})");
    const Llama model(config, checkpoint);
    model.check_biases(config);
    const auto rotary = read_rotary(config, model.head_dim);
    const auto windows =
        read_windows(config, model.layers, [&](std::size_t) { return config["use_sliding_window"].value_or(false); });

    const ExpertShape shape(config, first_present(config["num_local_experts"], config["num_experts"]),
                            config["num_experts_per_tok"]);
    const bool normalized = config["norm_topk_prob"].value_or(false);
    const std::size_t step = config["decoder_sparse_step"].dimension();
    const auto dense_layers = config["mlp_only_layers"].as_list<std::size_t>();

    return model.with_layers([=](const DecoderLayer& layer, Value x) {
        const std::size_t i = layer.index;
        x = model.self_attention(layer, x,
                                 {.query_norm = model.norm(i, "self_attn.q_norm", model.head_dim),
                                  .key_norm = model.norm(i, "self_attn.k_norm", model.head_dim),
                                  .rotary = rotary,
                                  .window = windows[i]});
        if ((i + 1) % step != 0 || std::ranges::count(dense_layers, i)) return model.feed_forward(layer, x);
        return layer.mix(x,
                         {.norm = model.norm(i, "post_attention_layernorm", model.width),
                          .router = {shape.router(model, i, "mlp.gate"), shape.chosen, normalized},
                          .routed = shape.experts(model, i, "mlp.experts"),
                          .activation = model.activation},
                         x);
    });
}

}  // namespace vinostream
