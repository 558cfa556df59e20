#pragma once

#include <span>
#include <vector>

#include "decoding/limits.hpp"
#include "engine/block_table.hpp"

namespace vinostream {

/// All that decides the content of a sequence's blocks, besides its tokens.
struct CacheScope {
    const Conditioning* conditioning = nullptr;
    bool is_long = false;
};

/// Tokens, of which the first `computed()` are in the cache. A copy is a fork: it shares the blocks, and whichever of
/// the two next writes to a shared one takes a copy of it.
///
/// State cannot be rewound, so a rejected draft and the prefix cache go back to a snapshot of it.
class Sequence {
public:
    Sequence(BlockPool& pool, const Limits& limits, std::vector<Token> prompt);

    std::span<const Token> tokens() const { return tokens_; }
    /// Its table of `CacheKind::Full`. That names its prefixes, so it has one even if no layer is of that kind.
    std::span<const BlockId> blocks() const { return full_.blocks(); }
    std::size_t size() const { return tokens_.size(); }
    std::size_t computed() const { return computed_; }
    std::size_t pending() const { return tokens_.size() - computed_; }

    void append(std::span<const Token> tokens) { tokens_.insert(tokens_.end(), tokens.begin(), tokens.end()); }
    /// Drops the tokens from `size` on, and the blocks that only they needed. Of computed tokens, only those that
    /// were reserved as a draft can go, and only until the step is settled.
    void truncate(std::size_t size);
    /// Gives up the cache and keeps the tokens.
    void release_blocks();

    /// What a first `reserve` would add to the blocks that it has adopted.
    std::size_t missing_bytes() const;
    /// Skips the whole blocks before position `limit` that the prefix cache has, and says how many tokens that was.
    std::size_t adopt_cached(std::size_t limit, CacheScope scope);

    // A step, in this order.

    /// Makes the blocks of the pending tokens, and of a draft after them, its own to write. False if the pool runs out.
    bool reserve(std::size_t draft = 0);
    /// Where the next `count` tokens go. `for_prefix_cache` adds snapshots, as far as the pool has room left.
    Chunk plan(std::size_t count, bool for_prefix_cache);
    void mark_computed(std::size_t count) { computed_ += count; }
    /// Offers its newly filled blocks and its snapshots to the prefix cache.
    void remember_blocks(CacheScope scope);
    /// Lets go of the step's snapshots, and of the blocks that have left the window.
    void settle();

    /// Adds every block that it holds.
    void list_holds(PerKind<std::vector<BlockId>>& holds) const;

private:
    bool has(CacheKind kind) const { return limits_->budget.block_bytes[kind] > 0; }
    std::size_t first_in_window(std::size_t position) const;
    std::string next_key(CacheScope scope) const;
    BlockId find(CacheKind kind, std::size_t index) const;
    std::size_t resumable_blocks(std::size_t known) const;
    bool wants_snapshot(std::size_t blocks) const;
    void add_snapshot(std::size_t length);
    void thin_snapshots(std::size_t blocks);

    BlockPool* pool_;
    const Limits* limits_;
    std::vector<Token> tokens_;
    std::size_t prompt_size_;
    std::size_t computed_ = 0;
    BlockTable full_, sliding_, state_, snapshots_;
    std::vector<std::size_t> snapshot_lengths_;
    /// One for each of the leading blocks that the prefix cache knows.
    std::vector<PrefixId> prefixes_;
    /// After how many blocks it parts from the texts that the prefix cache knows.
    std::size_t branch_point_ = 0;
};

}  // namespace vinostream
