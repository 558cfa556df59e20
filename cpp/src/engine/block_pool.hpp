#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace vinostream {

using BlockId = std::uint32_t;
/// Names the content of a full block together with all the blocks before it. 0 is the empty prefix.
using PrefixId = std::uint64_t;

/// Counts who holds each block of the model's cache, and remembers the content of full ones after their last holder
/// has gone. Keys are compared whole, so no hash collision can give one request the cache of another.
class BlockPool {
public:
    struct Cached {
        BlockId block;
        PrefixId prefix;
    };
    using Copy = std::function<void(BlockId from, BlockId to)>;

    /// Beyond `retained` remembered blocks that nobody holds, the oldest is reused before untouched memory is.
    BlockPool(std::size_t capacity, std::size_t block_size, std::size_t retained, Copy copy);

    std::size_t block_size() const { return block_size_; }
    std::size_t blocks_for(std::size_t tokens) const { return (tokens + block_size_ - 1) / block_size_; }
    std::size_t used() const { return blocks_.size() - free_.size() - idle_.size(); }
    std::size_t available() const { return capacity_ - used(); }

    /// Both need an available block. `unshare` trades a hold on `block` for a copy of it.
    BlockId allocate();
    BlockId unshare(BlockId block);
    void retain(BlockId block);
    void release(BlockId block);
    /// Whether its one holder may write to it.
    bool is_private(BlockId block) const { return blocks_[block].holders == 1 && !blocks_[block].key; }

    /// Remembers what a full block holds, unless another already holds the same.
    PrefixId remember(BlockId block, std::string key);
    std::optional<Cached> find(const std::string& key) const;

    /// Throws `std::logic_error` unless the pool agrees with this list of every hold on a block.
    void check_invariants(const std::vector<BlockId>& holds) const;

private:
    struct Block {
        std::size_t holders = 0;
        /// Its key in `cached_`, if it has one.
        const std::string* key = nullptr;
        std::list<BlockId>::iterator place_in_idle;
    };

    std::size_t capacity_, block_size_, retained_;
    Copy copy_;
    /// The blocks that have ever been used.
    std::vector<Block> blocks_;
    std::vector<BlockId> free_;
    /// Remembered and not held, oldest first.
    std::list<BlockId> idle_;
    std::unordered_map<std::string, Cached> cached_;
    PrefixId last_prefix_ = 0;
};

}  // namespace vinostream
