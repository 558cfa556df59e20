#include "models/image/t5.hpp"

#include <cmath>
#include <utility>

#include "graph/full_attention.hpp"
#include "graph/relative_buckets.hpp"
#include "models/config.hpp"
#include "platform/parallel.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kT5Defaults = R"({
    "vocab_size": 32128, "d_model": 512, "d_kv": 64, "d_ff": 2048, "num_layers": 6, "num_heads": 8,
    "relative_attention_num_buckets": 32, "relative_attention_max_distance": 128, "layer_norm_epsilon": 1e-6,
    "feed_forward_proj": "relu"})";
constexpr std::size_t kFarthest = Denoiser::kMaxPromptTokens - 1;

/// Stock ops would keep a copy of all weights.
ModelOptions with_own_kernels(ModelOptions options) {
    options.kernels = "auto";
    return options;
}

}  // namespace

T5Encoder::T5Encoder(const Json& given, Checkpoint checkpoint, const ModelOptions& options)
    : backend_(std::move(checkpoint), with_own_kernels(options)) {
    const Json config = given.with_defaults(kT5Defaults);
    const Checkpoint& weights = backend_.checkpoint();
    width_ = config["d_model"].dimension();
    heads_ = config["num_heads"].dimension();
    head_dim_ = config["d_kv"].dimension();
    embeddings_ = weights.tensor(weights.has("shared.weight") ? "shared.weight" : "encoder.embed_tokens.weight",
                                 {config["vocab_size"].dimension(), width_});
    final_norm_ = Norm::rms(weights, "encoder.final_layer_norm", width_, config["layer_norm_epsilon"].as<float>());
    read_position_bias(config);
    for (std::size_t index = 0; index < config["num_layers"].dimension(kMaxLayers); ++index)
        blocks_.push_back(read_block(config, index));

    for (std::size_t index = 0; index < blocks_.size(); ++index) {
        Backend backend = backend_of(index);
        if (!backend.lacks_packed_weights()) continue;
        const Rows rows{1};
        const auto graph = backend.graph_on_cpu();
        build_block(*graph, blocks_[index], graph->input(rows, width_), {});
        backend.save_packed_weights();
    }
}

T5Encoder::Block T5Encoder::read_block(const Json& config, std::size_t index) const {
    const Checkpoint& checkpoint = backend_.checkpoint();
    const std::string layer = "encoder.block." + std::to_string(index) + ".layer.";
    const std::size_t inner = heads_ * head_dim_, hidden = config["d_ff"].dimension();
    const auto norm = [&](const char* part) {
        return Norm::rms(checkpoint, layer + part + ".layer_norm", width_, final_norm_.epsilon);
    };
    const auto heads = [&](const char* name) {
        return checkpoint.dense(layer + "0.SelfAttention." + name, inner, width_);
    };
    const auto widen = [&](const char* name) {
        return checkpoint.dense(layer + "1.DenseReluDense." + name, hidden, width_);
    };

    const auto kind = config["feed_forward_proj"].as<std::string>();
    const bool is_gated = kind == "gated-gelu";
    if (!is_gated && kind != "relu")
        config["feed_forward_proj"].fail("is \"" + kind + "\", but only gated-gelu and relu are supported");
    return {.qkv = {.norm = norm("0"), .weights = {heads("q"), heads("k"), heads("v")}},
            .attention_out = {.weights = {checkpoint.dense(layer + "0.SelfAttention.o", width_, inner)}},
            .up = {.norm = norm("1"),
                   .weights = {widen(is_gated ? "wi_0" : "wi")},
                   .activation = is_gated ? Activation::GeluTanh : Activation::Relu,
                   .gated = is_gated ? std::optional(widen("wi_1")) : std::nullopt},
            .down = {.weights = {checkpoint.dense(layer + "1.DenseReluDense.wo", width_, hidden)}}};
}

void T5Encoder::read_position_bias(const Json& config) {
    const std::size_t buckets = config["relative_attention_num_buckets"].dimension();
    const std::size_t max_distance = config["relative_attention_max_distance"].dimension();
    if (buckets < 4 || max_distance <= buckets / 4)
        config["relative_attention_num_buckets"].fail("must be at least 4, and under four times the greatest distance");
    const std::vector<float> table =
        backend_.checkpoint()
            .tensor("encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight", {buckets, heads_})
            .values();
    position_bias_.resize(heads_);
    for (std::size_t key = 0; key <= 2 * kFarthest; ++key) {
        const std::size_t bucket = relative_bucket(kFarthest, key, buckets, max_distance);
        for (std::size_t head = 0; head < heads_; ++head) position_bias_[head].push_back(table[bucket * heads_ + head]);
    }
}

// In f32, since a prompt is short. T5 does not divide its scores by the root of the head's width, so that is undone.
void T5Encoder::attend(std::size_t head, std::size_t tokens, const float* qkv, float* out) const {
    const std::size_t inner = heads_ * head_dim_;
    const Strided<const float> own{qkv + head * head_dim_, 3 * inner};
    std::vector<float> queries(tokens * head_dim_), bias(tokens * tokens);
    for (std::size_t row = 0; row < tokens; ++row) {
        kernels::active().blend(own[row], std::sqrt(static_cast<float>(head_dim_)), own[row], 0, head_dim_,
                                &queries[row * head_dim_]);
        std::copy_n(&position_bias_[head][kFarthest - row], tokens, &bias[row * tokens]);
    }
    const FullAttention attention(true, {head_dim_, tokens});
    thread_local Scratch memory;
    auto* packed = memory.at_least<std::byte>(attention.head_bytes());
    attention.pack(own.data + inner, own.data + 2 * inner, own.stride, packed);
    attention.attend(packed, tokens, {queries.data(), head_dim_}, {out + head * head_dim_, inner}, {},
                     {bias.data(), tokens});
}

Value T5Encoder::build_block(Layers& graph, const Block& block, const Value& input,
                             std::span<const std::vector<Token>> prompts) const {
    const std::size_t inner = heads_ * head_dim_;
    const auto add_to = [&](const Value& residual, Linear layer, const Value& x) {
        layer.residual = residual;
        return graph.linear(x, layer);
    };
    const auto attend_within_prompts = [=, this](std::span<const float* const> in, float* out) {
        for (const float* qkv = in[0]; const std::vector<Token>& prompt : prompts) {
            parallel_for(backend_.threads(), heads_, [&](std::size_t head) { attend(head, prompt.size(), qkv, out); });
            qkv += prompt.size() * 3 * inner;
            out += prompt.size() * inner;
        }
    };
    return graph.fuse("block", input, [&](Value x) {
        const Value attended =
            graph.op("attention", {graph.linear(x, block.qkv)}, *x.rows, inner, attend_within_prompts);
        x = add_to(x, block.attention_out, attended);
        return add_to(x, block.down, graph.linear(x, block.up));
    });
}

std::vector<TextEmbedding> T5Encoder::encode(std::span<const std::vector<Token>> prompts, const Abandoned& abandoned) {
    Rows rows{0};
    for (const std::vector<Token>& prompt : prompts) rows.count = rows.capacity += prompt.size();
    std::vector<float> x(rows.count * width_);
    for (float* row = x.data(); const std::vector<Token>& prompt : prompts)
        for (const Token token : prompt) embeddings_.read_rows(token, 1, std::exchange(row, row + width_));

    for (std::size_t index = 0; index < blocks_.size() && !abandoned(); ++index) {
        Backend backend = backend_of(index);
        const auto graph = backend.graph_on_cpu();
        const Value input = graph->input(rows, width_);
        graph->compile(build_block(*graph, blocks_[index], input, prompts));
        backend.save_packed_weights();  // in case the file has been removed since
        std::ranges::copy(x, graph->data(input));
        graph->run(x.data());
    }

    for (std::size_t row = 0; row < rows.count; ++row) final_norm_.apply(&x[row * width_], &x[row * width_]);
    std::vector<TextEmbedding> texts;
    for (const float* first = x.data(); const std::vector<Token>& prompt : prompts) {
        texts.push_back({prompt.size(), {first, first + prompt.size() * width_}});
        first += prompt.size() * width_;
    }
    return texts;
}

}  // namespace vinostream
