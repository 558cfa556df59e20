#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/blocks.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/token.hpp"

namespace vinostream {

/// What a sequence attends to besides its tokens: a window of audio, or pictures. The model encodes it in the first
/// step that uses it and keeps the result here, so it survives a preemption and serves a retry.
class Conditioning {
public:
    virtual ~Conditioning() = default;

    /// Whether the next step with it runs an encoder. That is slow, so a step takes at most one such.
    virtual bool needs_encoding() const = 0;
    /// What, besides the tokens, decides the cache's content at `position`. The prefix cache hashes it in.
    virtual std::uint64_t salt(std::size_t position) const = 0;
    /// The most tokens, 1 or more, that one chunk may hold from `position` on. It keeps a step to one picture's tile.
    virtual std::size_t longest_chunk(std::size_t /*position*/) const { return SIZE_MAX; }
};

/// A run of consecutive tokens of one sequence, to be computed in this step.
struct Chunk {
    std::span<const Token> tokens;
    /// Where the first of them stands. Everything before it is in the cache.
    std::size_t position = 0;
    /// The sequence's blocks, up to the chunk's last token at least.
    std::span<const BlockId> blocks;
    /// How many of the last tokens need logits.
    std::size_t outputs = 0;
    /// Layers whose hidden state also goes through the head, without the final norm. 0 is the embedding.
    std::span<const std::size_t> early_layers;
    Conditioning* conditioning = nullptr;
    /// Whether the sequence is longer than `ModelInfo::long_above`.
    bool is_long = false;
    /// Like `blocks`, for sliding layers. Those behind the window may be `kNoBlock`.
    std::span<const BlockId> sliding_blocks;
    StateBlocks state;
};

/// Rows of logits, chunk after chunk. Each output has its own row and then one for each early layer.
/// The caller may change them. They last until the next `forward`.
struct Logits {
    float* data = nullptr;
    std::size_t vocabulary = 0;
    std::size_t stride = 0;

    std::span<float> operator[](std::size_t row) const { return {data + row * stride, vocabulary}; }
};

struct ModelInfo {
    std::size_t vocabulary = 0;
    std::size_t context = 0;
    std::size_t layers = 0;
    bool tied_embeddings = false;
    bool has_early_logits = false;
    /// The block size that the model needs, or 0 if any will do.
    std::size_t fixed_block_size = 0;
    /// Weights that a token passes through, and those of them that a prompt's token does. They tell the scheduler how
    /// long a draft and a step of so many tokens take.
    std::size_t parameters = 0;
    std::optional<std::size_t> prompt_parameters;
    /// In a mixture of experts, so many tokens bring each expert one.
    std::size_t sparsity = 1;
    /// Roughly what one thread does in a second.
    double operations_per_thread = 125e9;
    Description description;
    /// Above this length, if it is not 0, the model computes every position of a sequence in another way (LongRoPE).
    std::size_t long_above = 0;
    /// The widest window of its sliding layers, if it has any.
    std::size_t window = 0;
    /// Whether a token gets the same bits in every batch, so that checking a draft can change no token.
    bool is_batch_invariant = false;
};

/// All that decoding knows of a network. One thread at a time calls the non-const members.
class Model {
public:
    virtual ~Model() = default;

    virtual const ModelInfo& info() const = 0;
    /// 0 for a kind that no layer has.
    virtual PerKind<std::size_t> block_bytes(std::size_t block_size) const = 0;

    /// Reserves the cache. Its memory is touched only as blocks are written.
    virtual void reserve_cache(const PerKind<std::size_t>& blocks, std::size_t block_size) = 0;
    virtual void copy_block(CacheKind kind, BlockId from, BlockId to) = 0;
    /// Gives a block's memory back, if the model can.
    virtual void discard_block(CacheKind /*kind*/, BlockId /*block*/) {}

    /// Writes the chunks' keys, values and states to the cache and returns the logits that they ask for.
    virtual Logits forward(std::span<const Chunk> chunks) = 0;
};

}  // namespace vinostream
