#pragma once

#include <span>
#include <utility>
#include <vector>

#include "engine/block_pool.hpp"

namespace vinostream {

/// Holds on blocks of one kind, with `kNoBlock` where it holds none. A copy shares the blocks.
class BlockTable {
public:
    BlockTable(BlockPool& pool, CacheKind kind) : pool_(&pool), kind_(kind) {}
    BlockTable(const BlockTable& other) : pool_(other.pool_), kind_(other.kind_), blocks_(other.blocks_) {
        for (const BlockId block : blocks_)
            if (block != kNoBlock) pool_->retain(kind_, block);
    }
    BlockTable(BlockTable&& other) noexcept = default;
    BlockTable& operator=(BlockTable other) noexcept {
        std::swap(pool_, other.pool_);
        std::swap(kind_, other.kind_);
        std::swap(blocks_, other.blocks_);
        return *this;
    }
    ~BlockTable() { truncate(0); }

    CacheKind kind() const { return kind_; }
    std::span<const BlockId> blocks() const { return blocks_; }
    std::size_t size() const { return blocks_.size(); }
    BlockId operator[](std::size_t index) const { return index < size() ? blocks_[index] : kNoBlock; }

    /// Holds `block` in the place of what it held there.
    void set(std::size_t index, BlockId block) {
        if (index >= size()) blocks_.resize(index + 1, kNoBlock);
        if (block != kNoBlock) pool_->retain(kind_, block);
        if (const BlockId old = std::exchange(blocks_[index], block); old != kNoBlock) pool_->release(kind_, old);
    }

    /// Last first, so that the prefix cache forgets the end of a text before its start.
    void truncate(std::size_t count) {
        for (; size() > count; blocks_.pop_back()) set(size() - 1, kNoBlock);
    }

    /// Adds new blocks until there are `count`. False, like the next, if the pool runs out.
    bool grow(std::size_t count) {
        if (count > size() && !pool_->has_room(kind_, count - size())) return false;
        while (size() < count) blocks_.push_back(pool_->allocate(kind_));
        return true;
    }

    /// Makes the block at `index`, if there is one, its own to write.
    bool make_private(std::size_t index) {
        if (index >= size()) return true;
        const std::optional<BlockId> own = pool_->make_private(kind_, blocks_[index]);
        if (own) blocks_[index] = *own;
        return own.has_value();
    }

private:
    BlockPool* pool_;
    CacheKind kind_;
    std::vector<BlockId> blocks_;
};

}  // namespace vinostream
