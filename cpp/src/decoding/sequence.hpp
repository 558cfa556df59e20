#pragma once

#include <span>
#include <vector>

#include "engine/block_pool.hpp"

namespace vinostream {

/// All that decides the content of a sequence's blocks, besides its tokens.
struct CacheScope {
    const Conditioning* conditioning = nullptr;
    bool is_long = false;
};

/// Tokens, of which the first `computed()` are in the cache. A copy is a fork: it shares the blocks, and whichever of
/// the two next writes to a shared one takes a copy of it.
class Sequence {
public:
    Sequence(BlockPool& pool, std::vector<Token> tokens) : pool_(&pool), tokens_(std::move(tokens)) {}
    Sequence(const Sequence& other);
    Sequence(Sequence&& other) noexcept = default;
    Sequence& operator=(Sequence other) noexcept;
    ~Sequence() { keep_blocks(0); }

    std::span<const Token> tokens() const { return tokens_; }
    std::span<const BlockId> blocks() const { return blocks_; }
    std::size_t size() const { return tokens_.size(); }
    std::size_t computed() const { return computed_; }
    std::size_t pending() const { return tokens_.size() - computed_; }

    void append(std::span<const Token> tokens) { tokens_.insert(tokens_.end(), tokens.begin(), tokens.end()); }
    void mark_computed(std::size_t count) { computed_ += count; }
    /// Drops the tokens from `size` on, and the blocks that only they needed.
    void truncate(std::size_t size);
    /// Gives up the cache and keeps the tokens.
    void release_blocks();

    /// Makes the blocks of the pending tokens, and of `extra` more, its own to write. False if the pool runs out.
    bool reserve(std::size_t extra = 0);

    /// Skips the whole blocks before position `limit` that the prefix cache has, and says how many tokens that was.
    std::size_t adopt_cached(std::size_t limit, CacheScope scope);
    /// Offers its newly filled blocks to the prefix cache.
    void remember_blocks(CacheScope scope);

private:
    void keep_blocks(std::size_t count);
    std::string next_key(CacheScope scope) const;

    BlockPool* pool_;
    std::vector<Token> tokens_;
    std::size_t computed_ = 0;
    std::vector<BlockId> blocks_;
    /// One for each of the leading blocks that the prefix cache knows.
    std::vector<PrefixId> prefixes_;
};

}  // namespace vinostream
