#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "kernels/kernels.hpp"
#include "platform/memory.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {

/// Keys and values, as `[block][layer][head][page]`. A block is in one piece, so memory is touched only as blocks
/// come into use. It may have any size; unless that is a whole number of pages, its last page is partly unused.
class KvCache {
public:
    KvCache(std::size_t layers, std::size_t heads, std::size_t head_dim, bool halves)
        : layout_{head_dim, kernels::round_up(head_dim, 32), halves}, layers_(layers), heads_(heads) {}

    const kernels::PageLayout& layout() const { return layout_; }
    std::size_t heads() const { return heads_; }

    std::size_t block_bytes(std::size_t block_size) const {
        return layers_ * heads_ * pages(block_size) * layout_.bytes();
    }

    void reserve(std::size_t blocks, std::size_t block_size) {
        if (blocks > SIZE_MAX / block_bytes(block_size)) throw Error("the cache is too large to address");
        memory_ = Memory(blocks * block_bytes(block_size), Memory::Pages::Huge);
        block_size_ = block_size;
    }

    void copy_block(std::size_t from, std::size_t to) {
        const std::size_t bytes = block_bytes(block_size_);
        std::memcpy(memory_.data() + to * bytes, memory_.data() + from * bytes, bytes);
    }

    /// A page, and the positions of the sequence that it holds.
    struct Place {
        std::byte* page;
        std::size_t begin;
        std::size_t end;
    };

    Place find(std::span<const std::uint32_t> blocks, std::size_t layer, std::size_t head, std::size_t position) const {
        const std::size_t block = position / block_size_, page = position % block_size_ / kernels::kPageTokens;
        const std::size_t index = ((blocks[block] * layers_ + layer) * heads_ + head) * pages(block_size_) + page;
        const std::size_t begin = block * block_size_ + page * kernels::kPageTokens;
        return {memory_.data() + index * layout_.bytes(), begin,
                std::min(begin + kernels::kPageTokens, (block + 1) * block_size_)};
    }

private:
    static std::size_t pages(std::size_t block_size) { return kernels::divide_up(block_size, kernels::kPageTokens); }

    kernels::PageLayout layout_;
    std::size_t layers_;
    std::size_t heads_;
    std::size_t block_size_ = 1;
    Memory memory_;
};

}  // namespace vinostream
