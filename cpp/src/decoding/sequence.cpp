#include "decoding/sequence.hpp"

#include <algorithm>
#include <utility>

namespace vinostream {

Sequence::Sequence(const Sequence& other)
    : pool_(other.pool_),
      tokens_(other.tokens_),
      computed_(other.computed_),
      blocks_(other.blocks_),
      prefixes_(other.prefixes_) {
    for (const BlockId block : blocks_) pool_->retain(block);
}

Sequence& Sequence::operator=(Sequence other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(tokens_, other.tokens_);
    std::swap(computed_, other.computed_);
    std::swap(blocks_, other.blocks_);
    std::swap(prefixes_, other.prefixes_);
    return *this;
}

void Sequence::truncate(std::size_t size) {
    tokens_.resize(size);
    computed_ = std::min(computed_, size);
    prefixes_.resize(std::min(prefixes_.size(), size / pool_->block_size()));
    keep_blocks(pool_->blocks_for(size));
}

void Sequence::release_blocks() {
    computed_ = 0;
    prefixes_.clear();
    keep_blocks(0);
}

void Sequence::keep_blocks(std::size_t count) {
    // Last first, so that the prefix cache forgets the end of a text before its start.
    for (; blocks_.size() > count; blocks_.pop_back()) pool_->release(blocks_.back());
}

bool Sequence::reserve(std::size_t extra) {
    const std::size_t next = computed_ / pool_->block_size();
    if (next < blocks_.size() && !pool_->is_private(blocks_[next])) {
        if (pool_->available() == 0) return false;
        blocks_[next] = pool_->unshare(blocks_[next]);
    }
    const std::size_t needed = pool_->blocks_for(size() + extra);
    if (needed > blocks_.size() + pool_->available()) return false;
    while (blocks_.size() < needed) blocks_.push_back(pool_->allocate());
    return true;
}

std::size_t Sequence::adopt_cached(std::size_t limit, CacheScope scope) {
    const std::size_t before = computed_;
    while ((prefixes_.size() + 1) * pool_->block_size() <= limit) {
        const std::optional<BlockPool::Cached> cached = pool_->find(next_key(scope));
        if (!cached) break;
        pool_->retain(cached->block);
        if (prefixes_.size() < blocks_.size())
            pool_->release(std::exchange(blocks_[prefixes_.size()], cached->block));
        else
            blocks_.push_back(cached->block);
        prefixes_.push_back(cached->prefix);
        computed_ = prefixes_.size() * pool_->block_size();
    }
    return computed_ - before;
}

void Sequence::remember_blocks(CacheScope scope) {
    while ((prefixes_.size() + 1) * pool_->block_size() <= computed_)
        prefixes_.push_back(pool_->remember(blocks_[prefixes_.size()], next_key(scope)));
}

std::string Sequence::next_key(CacheScope scope) const {
    std::string key;
    const auto add = [&](std::uint64_t value) { key.append(reinterpret_cast<const char*>(&value), sizeof value); };
    add(prefixes_.empty() ? 0 : prefixes_.back());
    add(scope.is_long);
    const std::size_t first = prefixes_.size() * pool_->block_size();
    for (std::size_t position = first; position < first + pool_->block_size(); ++position) {
        add(tokens_[position]);
        add(scope.conditioning ? scope.conditioning->salt(position) : 0);
    }
    return key;
}

}  // namespace vinostream
