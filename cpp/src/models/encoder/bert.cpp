#include "models/encoder/bert.hpp"

#include "graph/packed_attention.hpp"
#include "graph/relative_buckets.hpp"
#include "models/config.hpp"
#include "platform/parallel.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kBertDefaults = R"({
    "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12,
    "max_position_embeddings": 512, "type_vocab_size": 2, "layer_norm_eps": 1e-12, "pad_token_id": 1})";

struct AttentionNames {
    std::string query, key, value, output, norm;
};
const AttentionNames kBertNames{"self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"};
const AttentionNames kMpnetNames{"attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"};

class Bert final : public Encoder {
public:
    Bert(const Json& config, std::shared_ptr<Backend> backend, bool scores)
        : backend_(std::move(backend)),
          checkpoint_(backend_->checkpoint()),
          type_(config["model_type"].as<std::string>()),
          width_(config["hidden_size"].dimension()),
          epsilon_(config["layer_norm_eps"].as<float>()),
          attention_(backend_->threads(), backend_->exact(),
                     read_divisor(config["num_attention_heads"], width_, "hidden_size"), width_) {
        refuse_unless(config["position_embedding_type"], {R"("absolute")"});
        refuse_if_set(config["is_decoder"]);
        for (const char* root : {"bert.", "roberta.", "mpnet."})
            if (checkpoint_.count_values(root) > 0) root_ = root;
        read_embeddings(config);
        if (type_ == "mpnet") read_position_bias(config);
        if (scores) read_classifier(config);

        rows_.capacity = std::max(info.context, kPassTokens);
        graph_ = backend_->graph_on_cpu();
        Value x = input_ = graph_->input(rows_, width_);
        Norm last_norm = embedding_norm_;
        for (std::size_t layer = 0; layer < config["num_hidden_layers"].dimension(kMaxLayers); ++layer)
            x = graph_->fuse("layer", x, [&](const Value& own) { return add_layer(config, layer, own, last_norm); });
        graph_->compile(x);
        states_ = Memory(rows_.capacity * width_ * sizeof(float));
        info.description = backend_->describe();
        info.description["model_type"] = type_;
    }

    const float* forward(std::span<const Encoding> texts) override {
        struct Row {
            Token token;
            std::size_t type, position;
        };
        std::vector<Row> rows;
        attention_.lengths.clear();
        for (const Encoding& text : texts) {
            attention_.lengths.push_back(text.tokens.size());
            for (std::size_t i = 0, position = first_position_; i < text.tokens.size(); ++i) {
                const bool is_padding = text.tokens[i] + 1 == static_cast<Token>(first_position_);
                const std::size_t type = std::min<std::size_t>(text.types[i], types_.size() / width_ - 1);
                rows.push_back({text.tokens[i], type, is_padding ? first_position_ - 1 : position++});
            }
        }
        rows_.count = rows.size();
        // Words come straight from the checkpoint: in a multilingual model their table is most of it.
        constexpr std::size_t kRows = 32;
        float* const embeddings = graph_->data(input_);
        parallel_for(backend_->threads(), kernels::divide_up(rows.size(), kRows), [&](std::size_t task) {
            for (std::size_t i = task * kRows; i < std::min(rows.size(), (task + 1) * kRows); ++i) {
                float* out = embeddings + i * width_;
                words_.read_rows(rows[i].token, 1, out);
                for (const float* addend : {&types_[rows[i].type * width_], &positions_[rows[i].position * width_]})
                    kernels::active().blend(out, 1, addend, 1, width_, out);
                embedding_norm_.apply(out, out);
            }
        });
        graph_->run(states_.data<float>());
        return states_.data<float>();
    }

private:
    /// The first checkpoints have TensorFlow's names.
    Norm read_norm(const std::string& name) const {
        if (!checkpoint_.has(name + ".gamma")) return Norm::layer(checkpoint_, name, width_, epsilon_);
        return {checkpoint_.vector(name + ".gamma", width_), checkpoint_.vector(name + ".beta", width_), epsilon_,
                true};
    }

    void read_embeddings(const Json& config) {
        const auto table = [&](const std::string& name, std::size_t rows) {
            return checkpoint_.tensor(root_ + "embeddings." + name + "_embeddings.weight", {rows, width_});
        };
        const std::size_t positions = config["max_position_embeddings"].dimension();
        // The others count from the id of their padding token.
        first_position_ = type_ == "bert" ? 0 : type_ == "mpnet" ? 2 : config["pad_token_id"].as<std::size_t>() + 1;
        if (first_position_ >= positions) config["max_position_embeddings"].fail("leaves no room for a token");
        words_ = table("word", config["vocab_size"].dimension());
        words_.read_ahead();
        positions_ = table("position", positions).values();
        types_ = type_ == "mpnet" ? std::vector<float>(width_)
                                  : table("token_type", config["type_vocab_size"].dimension()).values();
        embedding_norm_ = read_norm(root_ + "embeddings.LayerNorm");
        info = {words_.rows, positions - first_position_, width_};
    }

    void read_position_bias(const Json& config) {
        constexpr std::size_t kBuckets = 32, kMaxDistance = 128;  // transformers takes these, whatever the config says
        refuse_unless(config["relative_attention_num_buckets"], {std::to_string(kBuckets)});
        const std::size_t heads = attention_.heads, farthest = info.context - 1;
        const std::vector<float> table =
            checkpoint_.tensor(root_ + "encoder.relative_attention_bias.weight", {kBuckets, heads}).values();
        attention_.set_bias(farthest, [&](std::size_t head, std::size_t key) {
            return table[relative_bucket(farthest, key, kBuckets, kMaxDistance) * heads + head];
        });
    }

    void read_classifier(const Json& config) {
        const bool has_pooler = type_ == "bert";
        const std::string last = has_pooler ? "classifier" : "classifier.out_proj";
        if (!checkpoint_.has(last + ".weight"))
            config["architectures"].fail(
                "is no sequence classifier, so the model cannot score a pair. Take a cross-encoder, such as "
                "cross-encoder/ms-marco-MiniLM-L6-v2");
        const std::size_t labels = checkpoint_.count_values(last + ".weight") / width_;
        if (labels > 2)
            config["id2label"].fail("has " + std::to_string(labels) + " labels, but a reranker has one or two");
        info.head = {
            {checkpoint_.dense(has_pooler ? root_ + "pooler.dense" : "classifier.dense", width_, width_), true},
            {checkpoint_.dense(last, labels, width_), false}};
    }

    /// `norm` is the one that `x` has come from, and becomes this layer's last.
    Value add_layer(const Json& config, std::size_t layer, Value x, Norm& norm) {
        const std::string prefix = root_ + "encoder.layer." + std::to_string(layer) + ".";
        const AttentionNames& names = type_ == "mpnet" ? kMpnetNames : kBertNames;
        const std::size_t hidden = config["intermediate_size"].dimension();
        const auto square = [&](const std::string& name) {
            return checkpoint_.dense(prefix + "attention." + name, width_, width_);
        };
        Layers& graph = *graph_;

        const Value qkv = graph.linear(
            x, {.weights = {square(names.query), square(names.key), square(names.value)}, .earlier_norm = norm});
        const Value attended =
            graph.op("attention", {qkv}, rows_, width_, [this](auto in, float* out) { attention_.run(in[0], out); });
        norm = read_norm(prefix + "attention." + names.norm);
        x = graph.norm(graph.linear(attended, {.weights = {square(names.output)}, .residual = x}), norm);

        const Value widened =
            graph.linear(x, {.weights = {checkpoint_.dense(prefix + "intermediate.dense", hidden, width_)},
                             .activation = read_activation(config["hidden_act"], Activation::Gelu),
                             .earlier_norm = norm});
        norm = read_norm(prefix + "output.LayerNorm");
        const Dense narrow = checkpoint_.dense(prefix + "output.dense", width_, hidden);
        return graph.norm(graph.linear(widened, {.weights = {narrow}, .residual = x}), norm);
    }

    const std::shared_ptr<Backend> backend_;
    const Checkpoint& checkpoint_;
    const std::string type_;
    const std::size_t width_;
    const float epsilon_;
    std::string root_;

    Tensor words_;
    std::vector<float> positions_, types_;
    std::size_t first_position_ = 0;
    Norm embedding_norm_;

    PackedAttention attention_;
    Rows rows_{0};
    std::unique_ptr<Layers> graph_;
    Value input_;
    Memory states_;
};

}  // namespace

std::unique_ptr<Encoder> bert(const Json& config, std::shared_ptr<Backend> backend, bool scores) {
    return std::make_unique<Bert>(config.with_defaults(kBertDefaults), std::move(backend), scores);
}

}  // namespace vinostream
