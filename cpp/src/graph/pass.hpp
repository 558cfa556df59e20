#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/blocks.hpp"
#include "graph/graph.hpp"
#include "vinostream/token.hpp"

namespace vinostream {

/// Rows that hold consecutive tokens of one sequence.
struct Run {
    std::size_t first_row;
    std::size_t rows;
    std::size_t position;
    std::span<const BlockId> blocks;
    bool is_long = false;
    std::span<const BlockId> sliding_blocks;
    StateBlocks state;
};

/// What stands beside a decoder's flat `[tokens, width]` in one run of its graph.
struct Pass {
    Rows tokens;
    std::vector<Run> runs;
    /// Counts the passes, so that what all layers share is computed once.
    std::uint64_t number = 0;
    /// Each row's token.
    std::vector<Token> ids;
};

}  // namespace vinostream
