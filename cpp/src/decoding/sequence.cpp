#include "decoding/sequence.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace vinostream {
namespace {

/// A number's bytes. A sliding block and a snapshot have their prefix as their whole key.
std::string as_key(std::uint64_t value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::size_t lowest_bit(std::size_t value) {
    return value & -value;
}

}  // namespace

Sequence::Sequence(BlockPool& pool, const Limits& limits, std::vector<Token> prompt)
    : pool_(&pool),
      limits_(&limits),
      tokens_(std::move(prompt)),
      prompt_size_(tokens_.size()),
      full_(pool, CacheKind::Full),
      sliding_(pool, CacheKind::Sliding),
      state_(pool, CacheKind::State),
      snapshots_(pool, CacheKind::State) {}

void Sequence::truncate(std::size_t size) {
    if (size < computed_ && has(CacheKind::State)) {
        const auto length = std::ranges::find(snapshot_lengths_, size);
        if (length == snapshot_lengths_.end()) throw std::logic_error("there is no snapshot to go back to");
        state_.set(0, snapshots_[length - snapshot_lengths_.begin()]);
    }
    tokens_.resize(size);
    computed_ = std::min(computed_, size);
    full_.truncate(limits_->blocks_for(size));
    sliding_.truncate(limits_->blocks_for(size));
}

void Sequence::release_blocks() {
    computed_ = 0;
    prefixes_.clear();
    snapshot_lengths_.clear();
    for (BlockTable* table : {&snapshots_, &state_, &sliding_, &full_}) table->truncate(0);
}

std::size_t Sequence::missing_bytes() const {
    const auto [full, sliding, state] = limits_->budget.block_bytes.values;
    return (limits_->blocks_for(size()) - full_.size()) * full +
           limits_->blocks_for(std::min(pending(), limits_->longest_chunk)) * sliding + (state_.size() ? 0 : state);
}

std::size_t Sequence::adopt_cached(std::size_t limit, CacheScope scope) {
    const std::size_t known = prefixes_.size(), before = computed_;
    std::vector<BlockId> found;
    while ((prefixes_.size() + 1) * limits_->block_size <= limit) {
        const auto cached = pool_->find(CacheKind::Full, next_key(scope));
        if (!cached) break;
        found.push_back(cached->block);
        prefixes_.push_back(cached->prefix);
    }
    if (found.empty()) return 0;
    branch_point_ = prefixes_.size();
    const std::size_t count = resumable_blocks(known);
    prefixes_.resize(count);
    if (count == known) return 0;

    computed_ = count * limits_->block_size;
    for (std::size_t index = known; index < count; ++index) full_.set(index, found[index - known]);
    if (has(CacheKind::Sliding))
        for (std::size_t index = std::max(known, first_in_window(computed_)); index < count; ++index)
            sliding_.set(index, find(CacheKind::Sliding, index));
    for (std::size_t index = 0; index < std::min(first_in_window(computed_), sliding_.size()); ++index)
        sliding_.set(index, kNoBlock);
    if (has(CacheKind::State)) state_.set(0, find(CacheKind::State, count - 1));
    return computed_ - before;
}

/// After how many of `prefixes_`, at most, the cache has a snapshot and a whole window. It holds the first `known`.
std::size_t Sequence::resumable_blocks(std::size_t known) const {
    std::size_t best = known, gap_end = 0;
    for (std::size_t count = known + 1; count <= prefixes_.size(); ++count) {
        if (has(CacheKind::Sliding) && find(CacheKind::Sliding, count - 1) == kNoBlock) gap_end = count;
        const bool has_state = !has(CacheKind::State) || find(CacheKind::State, count - 1) != kNoBlock;
        if (has_state && gap_end <= first_in_window(count * limits_->block_size)) best = count;
    }
    return best;
}

bool Sequence::reserve(std::size_t draft) {
    const std::size_t next = computed_ / limits_->block_size;
    if (!full_.make_private(next) || !full_.grow(limits_->blocks_for(size() + draft))) return false;
    if (has(CacheKind::Sliding)) {
        const std::size_t end = computed_ + std::min(pending(), limits_->longest_chunk) + draft;
        if (!sliding_.make_private(next) || !sliding_.grow(limits_->blocks_for(end))) return false;
    }
    if (!has(CacheKind::State)) return true;
    if (!state_.make_private(0) || !state_.grow(1) || !pool_->has_room(CacheKind::State, draft)) return false;
    for (std::size_t length = size(); length < size() + draft; ++length) add_snapshot(length);
    return true;
}

Chunk Sequence::plan(std::size_t count, bool for_prefix_cache) {
    const std::size_t end = computed_ + count, block_size = limits_->block_size;
    // A draft may be shorter than was reserved.
    std::erase_if(snapshot_lengths_, [&](std::size_t length) { return length >= end; });
    snapshots_.truncate(snapshot_lengths_.size());
    if (for_prefix_cache && has(CacheKind::State)) {
        const std::size_t from = snapshot_lengths_.empty() ? computed_ : snapshot_lengths_.back();
        std::vector<std::size_t> wanted;
        // Where room is short, the latest count.
        for (std::size_t blocks = end / block_size; blocks * block_size > from; --blocks)
            if (wants_snapshot(blocks) && pool_->has_room(CacheKind::State, wanted.size() + 1))
                wanted.push_back(blocks * block_size);
        for (; !wanted.empty(); wanted.pop_back()) add_snapshot(wanted.back());
    }
    return {.tokens = tokens().subspan(computed_, count),
            .position = computed_,
            .blocks = full_.blocks(),
            .sliding_blocks = sliding_.blocks(),
            .state = {state_[0], snapshot_lengths_, snapshots_.blocks()}};
}

// The next text tends to part from this one near its end: after a STOP, or where a template rewrites the last turn. So
// snapshots are dense there and thin out exponentially, until they cost no more than the keys and values between them.
// One more stands where this text parted from an earlier one, as in Marconi, since a third is likely to part there too.
bool Sequence::wants_snapshot(std::size_t blocks) const {
    const std::size_t last = (size() - 1) / limits_->block_size, spacing = lowest_bit(blocks);
    return last < blocks + 2 * spacing || spacing >= limits_->snapshot_spacing || blocks == branch_point_;
}

/// Forgets the snapshot that `wants_snapshot` drops as a reply grows to so many blocks. Those of the prompt stay.
void Sequence::thin_snapshots(std::size_t blocks) {
    const std::size_t spacing = lowest_bit(blocks), dropped = blocks - std::min(blocks, 2 * spacing);
    if (spacing >= limits_->snapshot_spacing || dropped * limits_->block_size <= prompt_size_) return;
    if (const BlockId block = find(CacheKind::State, dropped - 1); block != kNoBlock)
        pool_->forget(CacheKind::State, block);
}

void Sequence::add_snapshot(std::size_t length) {
    snapshots_.grow(snapshots_.size() + 1);
    snapshot_lengths_.push_back(length);
}

void Sequence::remember_blocks(CacheScope scope) {
    for (std::size_t index = prefixes_.size(); (index + 1) * limits_->block_size <= computed_; ++index) {
        const PrefixId prefix = prefixes_.emplace_back(pool_->remember(CacheKind::Full, full_[index], next_key(scope)));
        if (has(CacheKind::Sliding)) pool_->remember(CacheKind::Sliding, sliding_[index], as_key(prefix));
        const auto length = std::ranges::find(snapshot_lengths_, (index + 1) * limits_->block_size);
        if (length == snapshot_lengths_.end()) continue;
        pool_->remember(CacheKind::State, snapshots_[length - snapshot_lengths_.begin()], as_key(prefix));
        thin_snapshots(index + 1);
    }
}

void Sequence::settle() {
    // First to last, here and below, so that the prefix cache keeps the latest for the longest.
    for (std::size_t index = 0; index < snapshots_.size(); ++index) snapshots_.set(index, kNoBlock);
    snapshots_.truncate(0);
    snapshot_lengths_.clear();

    const std::size_t end = first_in_window(computed_);
    std::size_t begin = end;
    while (begin > 0 && sliding_[begin - 1] != kNoBlock) --begin;
    for (; begin < end; ++begin) sliding_.set(begin, kNoBlock);
}

void Sequence::list_holds(PerKind<std::vector<BlockId>>& holds) const {
    for (const BlockTable* table : {&full_, &sliding_, &state_, &snapshots_})
        std::ranges::remove_copy(table->blocks(), std::back_inserter(holds[table->kind()]), kNoBlock);
}

/// The first block that sliding layers read for the token at `position`.
std::size_t Sequence::first_in_window(std::size_t position) const {
    return (position + 1 - std::min(position + 1, limits_->window)) / limits_->block_size;
}

/// What the prefix cache has of that kind for the block at `index`, or for its end.
BlockId Sequence::find(CacheKind kind, std::size_t index) const {
    const auto cached = pool_->find(kind, as_key(prefixes_[index]));
    return cached ? cached->block : kNoBlock;
}

/// The key of the first block that has no prefix yet.
std::string Sequence::next_key(CacheScope scope) const {
    std::string key = as_key(prefixes_.empty() ? 0 : prefixes_.back()) + as_key(scope.is_long);
    const std::size_t first = prefixes_.size() * limits_->block_size;
    for (std::size_t position = first; position < first + limits_->block_size; ++position) {
        key += as_key(tokens_[position]);
        key += as_key(scope.conditioning ? scope.conditioning->salt(position) : 0);
    }
    return key;
}

}  // namespace vinostream
