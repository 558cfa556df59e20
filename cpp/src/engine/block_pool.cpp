#include "engine/block_pool.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace vinostream {
namespace {

BlockId take_last(std::vector<BlockId>& blocks) {
    const BlockId block = blocks.back();
    blocks.pop_back();
    return block;
}

}  // namespace

BlockPool::BlockPool(const Budget& budget, Copy copy, Discard discard)
    : budget_(budget), copy_(std::move(copy)), discard_(std::move(discard)) {}

BlockId BlockPool::allocate(CacheKind kind) {
    Shelf& shelf = shelves_[kind];
    const std::size_t bytes = budget_.block_bytes[kind];
    if (shelf.free.empty() && shelf.idle.size() > budget_.retained[kind]) forget(kind, shelf.idle.front());
    while (shelf.free.empty() && resident_bytes_ + bytes > budget_.bytes) reclaim();

    auto block = static_cast<BlockId>(shelf.blocks.size());
    if (!shelf.free.empty()) {
        block = take_last(shelf.free);
    } else {
        resident_bytes_ += bytes;
        if (shelf.discarded.empty())
            shelf.blocks.emplace_back();
        else
            block = take_last(shelf.discarded);
    }
    shelf.blocks[block].holders = 1;
    used_bytes_ += bytes;
    return block;
}

/// Gives up the memory of a free block, or else frees the block that has been idle for the longest.
void BlockPool::reclaim() {
    const auto idle_since = [&](CacheKind kind) {
        const Shelf& shelf = shelves_[kind];
        return shelf.blocks[shelf.idle.front()].idle_since;
    };
    std::optional<CacheKind> oldest;
    for (const CacheKind kind : kCacheKinds) {
        Shelf& shelf = shelves_[kind];
        if (budget_.block_bytes[kind] == 0) continue;
        if (!shelf.free.empty()) return discard_free(kind);
        if (!shelf.idle.empty() && (!oldest || idle_since(kind) < idle_since(*oldest))) oldest = kind;
    }
    if (!oldest) throw std::logic_error("the cache has no room");
    forget(*oldest, shelves_[*oldest].idle.front());
}

void BlockPool::discard_free(CacheKind kind) {
    Shelf& shelf = shelves_[kind];
    resident_bytes_ -= budget_.block_bytes[kind];
    discard_(kind, shelf.discarded.emplace_back(take_last(shelf.free)));
}

void BlockPool::shrink(std::size_t spare_bytes) {
    for (const CacheKind kind : kCacheKinds) {
        std::vector<BlockId>& free = shelves_[kind].free;
        std::ranges::sort(free);  // so that those which stay share their huge pages
        while (free.size() * budget_.block_bytes[kind] > spare_bytes) discard_free(kind);
    }
}

void BlockPool::retain(CacheKind kind, BlockId block) {
    Shelf& shelf = shelves_[kind];
    if (shelf.blocks[block].holders++ > 0) return;
    shelf.idle.erase(shelf.blocks[block].place_in_idle);
    used_bytes_ += budget_.block_bytes[kind];
}

void BlockPool::release(CacheKind kind, BlockId block) {
    Shelf& shelf = shelves_[kind];
    Block& released = shelf.blocks[block];
    if (--released.holders > 0) return;
    used_bytes_ -= budget_.block_bytes[kind];
    if (!released.key) return shelf.free.push_back(block);
    released.place_in_idle = shelf.idle.insert(shelf.idle.end(), block);
    released.idle_since = ++releases_;
}

std::optional<BlockId> BlockPool::make_private(CacheKind kind, BlockId block) {
    const Block& original = shelves_[kind].blocks[block];
    if (original.holders == 1 && !has_room(kind)) forget(kind, block);
    if (original.holders == 1 && !original.key) return block;
    if (!has_room(kind)) return std::nullopt;
    const BlockId copy = allocate(kind);
    try {
        copy_(kind, block, copy);
    } catch (...) {
        release(kind, copy);
        throw;
    }
    release(kind, block);
    return copy;
}

PrefixId BlockPool::remember(CacheKind kind, BlockId block, std::string key) {
    Shelf& shelf = shelves_[kind];
    Cached entry{block, ++last_prefix_};
    if (const std::optional<Cached> twin = find(kind, key)) {
        if (shelf.blocks[twin->block].holders > 0) return twin->prefix;
        // An idle twin would be evicted before the blocks that follow this one, and so cut them off.
        forget(kind, twin->block);
        entry.prefix = twin->prefix;
    }
    shelf.blocks[block].key = &shelf.cached.emplace(std::move(key), entry).first->first;
    return entry.prefix;
}

std::optional<BlockPool::Cached> BlockPool::find(CacheKind kind, const std::string& key) const {
    const auto entry = shelves_[kind].cached.find(key);
    return entry == shelves_[kind].cached.end() ? std::nullopt : std::optional(entry->second);
}

void BlockPool::forget(CacheKind kind, BlockId block) {
    Shelf& shelf = shelves_[kind];
    Block& forgotten = shelf.blocks[block];
    if (!forgotten.key) return;
    shelf.cached.erase(shelf.cached.find(*std::exchange(forgotten.key, nullptr)));
    if (forgotten.holders > 0) return;
    shelf.idle.erase(forgotten.place_in_idle);
    shelf.free.push_back(block);
}

void BlockPool::check_invariants(const PerKind<std::vector<BlockId>>& holds) const {
    const auto require = [](bool holds_true, const char* problem) {
        if (!holds_true) throw std::logic_error(problem);
    };
    std::size_t used = 0, resident = 0;
    for (const CacheKind kind : kCacheKinds) {
        const auto& [blocks, idle, free, discarded, cached] = shelves_[kind];
        std::vector<std::size_t> holders(blocks.size()), listed(blocks.size());
        for (const BlockId block : holds[kind]) ++holders.at(block);
        for (const auto* list : {&free, &discarded})
            for (const BlockId block : *list)
                require(++listed[block] == 1 && !blocks[block].key, "a free block is remembered");
        for (const BlockId block : idle)
            require(++listed[block] == 1 && blocks[block].key, "an idle block is forgotten");
        for (std::size_t block = 0; block < blocks.size(); ++block) {
            require(blocks[block].holders == holders[block], "a block's count is not the number of its holders");
            require((holders[block] > 0) != (listed[block] > 0), "a block is leaked, or both held and available");
            used += holders[block] > 0 ? budget_.block_bytes[kind] : 0;
        }
        for (const auto& [key, entry] : cached) require(blocks[entry.block].key == &key, "a key outlived its block");
        resident += (blocks.size() - discarded.size()) * budget_.block_bytes[kind];
    }
    require(used == used_bytes_ && resident == resident_bytes_, "the bytes are miscounted");
    require(resident <= budget_.bytes, "the pool outgrew the cache");
}

}  // namespace vinostream
