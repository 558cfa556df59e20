#include <cmath>

#include "models/config.hpp"
#include "models/families.hpp"

namespace vinostream {

Architecture gpt2(const Json& config, const Checkpoint& checkpoint) {
    refuse_if_set(config["add_cross_attention"]);
    const std::size_t width = config["n_embd"].dimension();
    const std::size_t hidden = config["n_inner"].present() ? config["n_inner"].dimension() : 4 * width;
    const std::size_t heads = read_divisor(config["n_head"], width, "n_embd"), head_dim = width / heads;
    const std::size_t vocabulary = config["vocab_size"].dimension();
    const std::size_t context = config["n_positions"].dimension();
    const float epsilon = config["layer_norm_epsilon"].value_or(1e-5f);
    const Activation activation = read_activation(config["activation_function"], Activation::GeluTanh);
    const float scale = config["scale_attn_weights"].value_or(true) ? 1 / std::sqrt(static_cast<float>(head_dim)) : 1;
    const bool scales_by_depth = config["scale_attn_by_inverse_layer_idx"].value_or(false);
    const std::string root = checkpoint.has("wpe.weight") ? "" : "transformer.";

    const auto layer = [=, &checkpoint](const DecoderLayer& layer, Value x) {
        const std::string prefix = root + "h." + std::to_string(layer.index) + ".";
        const auto norm = [&](const char* name) { return Norm::layer(checkpoint, prefix + name, width, epsilon); };
        // GPT-2 stores its matrices as `[inputs, outputs]`.
        const auto dense = [&](const char* name, std::size_t outputs, std::size_t inputs) {
            return Dense{checkpoint.tensor(prefix + name + ".weight", {inputs, outputs}).transposed(),
                         checkpoint.vector(prefix + name + ".bias", outputs)};
        };
        Layers& graph = layer.graph;

        Value y = graph.linear(x, {.norm = norm("ln_1"), .weights = {dense("attn.c_attn", 3 * width, width)}});
        y = layer.attend(y, {.scale = scales_by_depth ? scale / static_cast<float>(layer.index + 1) : scale});
        x = graph.linear(y, {.weights = {dense("attn.c_proj", width, width)}, .residual = x});

        y = graph.linear(
            x, {.norm = norm("ln_2"), .weights = {dense("mlp.c_fc", hidden, width)}, .activation = activation});
        return graph.linear(y, {.weights = {dense("mlp.c_proj", width, hidden)}, .residual = x});
    };

    const bool tied = config["tie_word_embeddings"].value_or(true);
    return {.context = context,
            .layers = config["n_layer"].dimension(kMaxLayers),
            .kv_heads = heads,
            .head_dim = head_dim,
            .embeddings = Embeddings::read(checkpoint, root + "wte", "lm_head", vocabulary, width, tied),
            .positions = checkpoint.tensor(root + "wpe.weight", {context, width}),
            .layer = layer,
            .final_norm = Norm::layer(checkpoint, root + "ln_f", width, epsilon)};
}

}  // namespace vinostream
