#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "decoding/model.hpp"
#include "graph/backend.hpp"
#include "graph/paged_attention.hpp"

namespace vinostream {

/// What an architecture builds one layer of its decoder with.
struct DecoderLayer {
    std::size_t index;
    Layers& graph;
    /// Causal attention over this layer's part of the cache.
    std::function<Value(const Value& qkv, Attention)> attend;
    /// For an op of the architecture's own: the current pass, and the conditioning of each of its runs.
    const Pass& pass;
    const std::vector<Conditioning*>& conditionings;
};

/// All in which one decoder differs from another.
struct Architecture {
    std::string model_type;
    std::size_t context = 0;
    std::size_t layers = 0;
    std::size_t kv_heads = 0;
    std::size_t head_dim = 0;

    Tensor embedding;
    float embedding_scale = 1;
    /// Learned, and added to the embedding.
    std::optional<Tensor> positions;
    /// Lets a chunk's conditioning replace rows of its embeddings, `[tokens, width]`.
    std::function<void(const Chunk&, float* embeddings)> amend_embeddings;

    /// It may be called again after loading, so it owns what it needs, apart from the checkpoint.
    std::function<Value(const DecoderLayer&, Value x)> layer;
    Norm final_norm;
    /// Without one, the embedding serves.
    std::optional<Dense> head;
};

/// A transformer decoder over a paged cache.
class Decoder final : public Model {
public:
    Decoder(std::shared_ptr<Backend> backend, Architecture architecture);

    const ModelInfo& info() const override { return info_; }
    std::size_t block_bytes(std::size_t block_size) const override { return cache_.block_bytes(block_size); }
    void reserve_cache(std::size_t blocks, std::size_t block_size) override { cache_.reserve(blocks, block_size); }
    void copy_block(BlockId from, BlockId to) override { cache_.copy_block(from, to); }
    Logits forward(std::span<const Chunk> chunks) override;

private:
    struct Network {
        std::unique_ptr<Layers> graph;
        Value embeddings;
        Value picks;
    };

    Network build(bool with_early_layers);
    float* run_pass(Network& network, std::span<const Chunk> chunks, float* logits);
    void embed(const Chunk& chunk, float* out) const;

    std::shared_ptr<Backend> backend_;
    Architecture architecture_;
    ModelInfo info_;
    KvCache cache_;
    std::vector<float> positions_;

    Pass pass_;
    std::vector<Conditioning*> conditionings_;
    Rows outputs_;
    Memory logits_;

    Network plain_;
    /// Keeps every layer's output until the head. It is built when a request first needs that.
    Network tapped_;
};

}  // namespace vinostream
