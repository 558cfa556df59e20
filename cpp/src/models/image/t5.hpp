#pragma once

#include "core/json.hpp"
#include "diffusion/model.hpp"
#include "graph/backend.hpp"

namespace vinostream {

/// T5's encoder. It is far larger than a denoiser and runs once for a request, so it holds no weights: each block's are
/// mapped from a file of their own in the cache, used for all prompts, and unmapped.
class T5Encoder final : public TextEncoder {
public:
    /// The options are resolved. It packs the blocks that the cache lacks.
    T5Encoder(const Json& given, Checkpoint checkpoint, const ModelOptions& options);

    std::size_t width() const { return width_; }
    std::size_t vocabulary_size() const { return embeddings_.rows; }

    std::vector<TextEmbedding> encode(std::span<const std::vector<Token>> prompts, const Abandoned& abandoned) override;

private:
    struct Block {
        Linear qkv, attention_out, up, down;
    };

    Block read_block(const Json& config, std::size_t index) const;
    void read_position_bias(const Json& config);
    Backend backend_of(std::size_t block) const { return backend_.part("block" + std::to_string(block)); }
    Value build_block(Layers& graph, const Block& block, const Value& input,
                      std::span<const std::vector<Token>> prompts) const;
    void attend(std::size_t head, std::size_t tokens, const float* qkv, float* out) const;

    Backend backend_;
    std::size_t width_, heads_, head_dim_;
    Tensor embeddings_;
    std::vector<Block> blocks_;
    Norm final_norm_;
    /// For each head, by how far the key is after the query, with 0 in the middle.
    std::vector<std::vector<float>> position_bias_;
};

}  // namespace vinostream
