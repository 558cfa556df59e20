#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/text/decoder_layer.hpp"

namespace vinostream {

/// A decoder's two tables of tokens.
struct Embeddings {
    /// As in transformers, tied ones may be stored under either name, and stay apart if both are stored.
    static Embeddings read(const Checkpoint& checkpoint, const std::string& input_name, const std::string& head_name,
                           std::size_t vocabulary, std::size_t width, bool tied);

    Tensor input;
    Dense head;
    bool tied = false;
};

/// All in which one decoder differs from another.
struct Architecture {
    std::string model_type;
    std::size_t context = 0;
    std::size_t layers = 0;
    std::size_t kv_heads = 0;
    std::size_t head_dim = 0;

    Embeddings embeddings;
    float embedding_scale = 1;
    /// Learned, and added to the embedding.
    std::optional<Tensor> positions;
    /// Lets a chunk's conditioning replace rows of its embeddings, `[tokens, width]`.
    std::function<void(const Chunk&, float* embeddings)> amend_embeddings;

    /// It may be called again after loading, so it owns what it needs, apart from the checkpoint.
    std::function<Value(const DecoderLayer&, Value x)> layer;
    /// The layers after so many write no cache, so a token passes through them only if its logits are wanted.
    std::size_t caching_layers = SIZE_MAX;
    Norm final_norm;
    /// Logits become `cap * tanh(logit / cap)`.
    std::optional<float> logit_cap;
};

/// A decoder over a paged cache.
class Decoder final : public Model {
public:
    /// With `states`, its "logits" are the last hidden states, which is what an embedding is made of.
    enum class Output { logits, states };

    Decoder(std::shared_ptr<Backend> backend, Architecture architecture, Output output = Output::logits);

    std::size_t output_width() const;
    const ModelInfo& info() const override { return plain_.info; }
    PerKind<std::size_t> block_bytes(std::size_t block_size) const override;
    void reserve_cache(const PerKind<std::size_t>& blocks, std::size_t block_size) override;
    void copy_block(CacheKind kind, BlockId from, BlockId to) override { stores_[kind].copy(from, to); }
    void discard_block(CacheKind kind, BlockId block) override { stores_[kind].discard(block); }
    Logits forward(std::span<const Chunk> chunks) override;

private:
    struct Network {
        std::unique_ptr<Layers> graph;
        Value embeddings;
        Value picks;
        ModelInfo info;
    };

    Network build(bool with_early_layers);
    float* run_pass(Network& network, std::span<const Chunk> chunks, float* logits);
    void describe_passes(std::span<const Chunk> chunks);
    void embed(const Chunk& chunk, float* out) const;

    std::shared_ptr<Backend> backend_;
    Architecture architecture_;
    Output output_;
    PerKind<BlockStore> stores_;
    std::vector<float> positions_;

    /// All tokens, and those whose logits are wanted.
    Pass pass_, outputs_;
    std::vector<Conditioning*> conditionings_;
    Memory logits_;

    Network plain_;
    /// Keeps every layer's output until the head. It is built when a request first needs that.
    Network tapped_;
};

}  // namespace vinostream
