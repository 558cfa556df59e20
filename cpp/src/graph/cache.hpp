#pragma once

#include <algorithm>
#include <cstring>

#include "core/blocks.hpp"
#include "graph/pass.hpp"
#include "kernels/kernels.hpp"
#include "platform/memory.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {

/// The memory of all blocks of one kind. A block is in one piece, so memory is touched only as blocks come into use.
/// It has a page for each `kPageTokens` positions, and each layer claims its bytes of a page. State is a single page.
class BlockStore {
public:
    /// Gives the offset of the claim.
    std::size_t claim(std::size_t bytes) {
        page_bytes_ = std::max(page_bytes_, claimed_ + bytes);
        return (claimed_ += bytes) - bytes;
    }
    /// For another graph of the same layers, which then get the same offsets.
    void claim_again() { claimed_ = 0; }

    std::size_t block_bytes(std::size_t block_size) const {
        return kernels::divide_up(block_size, kernels::kPageTokens) * page_bytes_;
    }

    void reserve(std::size_t blocks, std::size_t block_size) {
        block_size_ = block_size;
        block_bytes_ = block_bytes(block_size);
        if (block_bytes_ && blocks > SIZE_MAX / block_bytes_) throw Error("the cache is too large to address");
        memory_ = Memory(blocks * block_bytes_, Memory::Pages::Huge);
    }

    std::size_t block_size() const { return block_size_; }
    std::byte* block(BlockId id) const { return memory_.data() + id * block_bytes_; }
    void copy(BlockId from, BlockId to) const { std::memcpy(block(to), block(from), block_bytes_); }
    void discard(BlockId id) const { memory_.discard(id * block_bytes_, block_bytes_); }

private:
    std::size_t claimed_ = 0, page_bytes_ = 0;
    std::size_t block_size_ = 1, block_bytes_ = 0;
    Memory memory_;
};

/// One layer's keys and values, as `[head][page]` within each block. Unless a block is a whole number of pages, its
/// last page is partly unused.
class KvCache {
public:
    KvCache(PerKind<BlockStore>& stores, CacheKind kind, std::size_t heads, std::size_t head_dim, bool narrow)
        : store_(&stores[kind]),
          kind_(kind),
          layout_{head_dim, kernels::round_up(head_dim, 32), narrow && head_dim % 2 == 0},
          heads_(heads),
          offset_(stores[kind].claim(heads * layout_.bytes())) {}

    const kernels::PageLayout& layout() const { return layout_; }
    std::size_t heads() const { return heads_; }

    /// A page, and the positions of the sequence that it holds.
    struct Place {
        std::byte* page;
        std::size_t begin;
        std::size_t end;
    };

    Place find(const Run& run, std::size_t head, std::size_t position) const {
        const std::size_t size = store_->block_size(), pages = kernels::divide_up(size, kernels::kPageTokens);
        const std::size_t block = position / size, page = position % size / kernels::kPageTokens;
        const std::size_t begin = block * size + page * kernels::kPageTokens;
        const BlockId id = (kind_ == CacheKind::Sliding ? run.sliding_blocks : run.blocks)[block];
        return {store_->block(id) + offset_ * pages + (head * pages + page) * layout_.bytes(), begin,
                std::min(begin + kernels::kPageTokens, (block + 1) * size)};
    }

private:
    const BlockStore* store_;
    CacheKind kind_;
    kernels::PageLayout layout_;
    std::size_t heads_;
    std::size_t offset_;
};

/// One layer's state, in parts that threads can advance apart. It starts as zeros.
class StateCache {
public:
    StateCache(PerKind<BlockStore>& stores, std::size_t parts, std::size_t part_floats)
        : store_(&stores[CacheKind::State]),
          floats_(kernels::round_up(part_floats, 16)),
          offset_(stores[CacheKind::State].claim(parts * floats_ * sizeof(float))) {}

    /// Calls `step(state, first_row, rows)` for the run's rows in order, at most `longest` at a time, and takes the
    /// run's snapshots in between.
    template <class Step>
    void advance(const Run& run, std::size_t part, std::size_t longest, const Step& step) const {
        const auto& [current, lengths, snapshots] = run.state;
        float* state = find(current, part);
        if (run.position == 0) std::fill_n(state, floats_, 0.f);
        auto next = std::ranges::upper_bound(lengths, run.position);
        for (std::size_t position = run.position, end = position + run.rows; position < end;) {
            const std::size_t pause = next == lengths.end() ? SIZE_MAX : *next;
            const std::size_t rows = std::min({longest, end - position, pause - position});
            step(state, run.first_row + position - run.position, rows);
            position += rows;
            if (position == pause) std::copy_n(state, floats_, find(snapshots[next++ - lengths.begin()], part));
        }
    }

private:
    float* find(BlockId block, std::size_t part) const {
        return reinterpret_cast<float*>(store_->block(block) + offset_) + part * floats_;
    }

    const BlockStore* store_;
    std::size_t floats_;
    std::size_t offset_;
};

}  // namespace vinostream
