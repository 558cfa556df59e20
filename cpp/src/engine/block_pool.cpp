#include "engine/block_pool.hpp"

#include <stdexcept>
#include <utility>

namespace vinostream {

BlockPool::BlockPool(std::size_t capacity, std::size_t block_size, std::size_t retained, Copy copy)
    : capacity_(capacity), block_size_(block_size), retained_(retained), copy_(std::move(copy)) {}

BlockId BlockPool::allocate() {
    BlockId block = 0;
    if (!free_.empty()) {
        block = free_.back();
        free_.pop_back();
    } else if (blocks_.size() < capacity_ && idle_.size() <= retained_) {
        block = static_cast<BlockId>(blocks_.size());
        blocks_.emplace_back();
    } else {
        block = idle_.front();
        idle_.pop_front();
        cached_.erase(cached_.find(*std::exchange(blocks_[block].key, nullptr)));
    }
    blocks_[block].holders = 1;
    return block;
}

BlockId BlockPool::unshare(BlockId block) {
    const BlockId copy = allocate();
    try {
        copy_(block, copy);
    } catch (...) {
        release(copy);
        throw;
    }
    release(block);
    return copy;
}

void BlockPool::retain(BlockId block) {
    if (blocks_[block].holders++ == 0) idle_.erase(blocks_[block].place_in_idle);
}

void BlockPool::release(BlockId block) {
    if (--blocks_[block].holders > 0) return;
    if (blocks_[block].key)
        blocks_[block].place_in_idle = idle_.insert(idle_.end(), block);
    else
        free_.push_back(block);
}

PrefixId BlockPool::remember(BlockId block, std::string key) {
    const auto [entry, is_new] = cached_.try_emplace(std::move(key), Cached{block, ++last_prefix_});
    if (is_new) blocks_[block].key = &entry->first;
    return entry->second.prefix;
}

std::optional<BlockPool::Cached> BlockPool::find(const std::string& key) const {
    const auto entry = cached_.find(key);
    return entry == cached_.end() ? std::nullopt : std::optional(entry->second);
}

void BlockPool::check_invariants(const std::vector<BlockId>& holds) const {
    const auto require = [](bool holds_true, const char* problem) {
        if (!holds_true) throw std::logic_error(problem);
    };
    std::vector<std::size_t> holders(blocks_.size()), listed(blocks_.size());
    for (const BlockId block : holds) ++holders.at(block);
    for (const BlockId block : free_)
        require(++listed[block] == 1 && !blocks_[block].key, "a free block is remembered");
    for (const BlockId block : idle_) require(++listed[block] == 1 && blocks_[block].key, "an idle block is forgotten");
    for (std::size_t block = 0; block < blocks_.size(); ++block) {
        require(blocks_[block].holders == holders[block], "a block's count is not the number of its holders");
        require((holders[block] > 0) != (listed[block] > 0), "a block is leaked, or both held and available");
    }
    for (const auto& [key, entry] : cached_) require(blocks_[entry.block].key == &key, "a key outlived its block");
    require(blocks_.size() <= capacity_, "the pool outgrew the cache");
}

}  // namespace vinostream
