#pragma once

#include <cstddef>

#include "decoding/model.hpp"
#include "vinostream/scheduler_config.hpp"

namespace vinostream {

/// A `SchedulerConfig` with nothing left unset.
struct Limits {
    std::size_t step_tokens;
    /// Whether `step_tokens` is our own estimate of a short step, and not a number that the user chose.
    bool step_is_timed;
    std::size_t sequences;
    std::size_t block_size;
    std::size_t block_bytes;
    std::size_t blocks;
    /// How many blocks the prefix cache may keep at the price of touching new memory.
    std::size_t retained_blocks;
    bool prefix_caching;

    /// Throws `std::invalid_argument` for a config that is bad, or that does not suit the model.
    static Limits choose(const SchedulerConfig& config, const Model& model, const Model* draft_model);

    /// How long each of `width` sequences with a common prompt can grow, if they have the cache to themselves.
    std::size_t cache_room(std::size_t prompt_size, std::size_t width) const;
};

}  // namespace vinostream
