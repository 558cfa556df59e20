#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/blocks.hpp"

namespace vinostream {

/// Names the content of a full block together with all the blocks before it. 0 is the empty prefix.
using PrefixId = std::uint64_t;

/// Counts who holds each block of the model's cache, and remembers the content of full ones after their last holder
/// has gone. Keys are compared whole, so no hash collision can give one request the cache of another.
///
/// All kinds of block share one budget of bytes. When it is spent, one kind takes over the memory of another.
class BlockPool {
public:
    struct Cached {
        BlockId block;
        PrefixId prefix;
    };
    struct Budget {
        std::size_t bytes;
        PerKind<std::size_t> block_bytes;
        /// Beyond so many remembered blocks that nobody holds, the oldest is reused before untouched memory is.
        PerKind<std::size_t> retained;
    };
    using Copy = std::function<void(CacheKind, BlockId from, BlockId to)>;
    using Discard = std::function<void(CacheKind, BlockId)>;

    BlockPool(const Budget& budget, Copy copy, Discard discard);

    std::size_t used_bytes() const { return used_bytes_; }
    std::size_t available_bytes() const { return budget_.bytes - used_bytes_; }
    bool has_room(CacheKind kind, std::size_t blocks = 1) const {
        return blocks * budget_.block_bytes[kind] <= available_bytes();
    }

    /// There must be room for it.
    BlockId allocate(CacheKind kind);
    void retain(CacheKind kind, BlockId block);
    void release(CacheKind kind, BlockId block);
    /// Copy on write: trades a hold on `block` for one on a block with its content that nobody else will read.
    std::optional<BlockId> make_private(CacheKind kind, BlockId block);

    /// Remembers what a block holds, unless another that is in use holds the same.
    PrefixId remember(CacheKind kind, BlockId block, std::string key);
    std::optional<Cached> find(CacheKind kind, const std::string& key) const;
    void forget(CacheKind kind, BlockId block);

    /// Gives up the memory of the free blocks, but for `spare_bytes` of each kind. Remembered ones stay.
    void shrink(std::size_t spare_bytes);

    /// Throws `std::logic_error` unless the pool agrees with this list of every hold on a block.
    void check_invariants(const PerKind<std::vector<BlockId>>& holds) const;

private:
    struct Block {
        std::size_t holders = 0;
        /// Its key in `cached`, if it has one.
        const std::string* key = nullptr;
        std::list<BlockId>::iterator place_in_idle;
        std::uint64_t idle_since = 0;
    };
    /// The blocks of one kind that have ever been used.
    struct Shelf {
        std::vector<Block> blocks;
        /// Remembered and not held, oldest first.
        std::list<BlockId> idle;
        std::vector<BlockId> free;
        /// Free, and without memory.
        std::vector<BlockId> discarded;
        std::unordered_map<std::string, Cached> cached;
    };

    void reclaim();
    void discard_free(CacheKind kind);

    Budget budget_;
    Copy copy_;
    Discard discard_;
    PerKind<Shelf> shelves_;
    std::size_t used_bytes_ = 0;
    /// Of all blocks that have memory.
    std::size_t resident_bytes_ = 0;
    std::uint64_t releases_ = 0;
    PrefixId last_prefix_ = 0;
};

}  // namespace vinostream
