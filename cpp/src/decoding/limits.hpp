#pragma once

#include <cstddef>

#include "decoding/model.hpp"
#include "engine/block_pool.hpp"
#include "vinostream/scheduler_config.hpp"

namespace vinostream {

/// A `SchedulerConfig` with nothing left unset.
struct Limits {
    std::size_t step_tokens;
    /// Whether `step_tokens` is our own estimate of a short step, and not a number that the user chose.
    bool step_is_timed;
    std::size_t sequences;
    std::size_t block_size;
    bool prefix_caching;

    /// The cache as users count it, in blocks with the keys and values of all layers. State takes from the same bytes.
    std::size_t block_bytes;
    std::size_t blocks;
    BlockPool::Budget budget;
    /// The states of a draft model, which are set aside from the budget.
    std::size_t draft_states = 0;

    /// The widest window of the sliding layers, and how far ahead of it they hold blocks.
    std::size_t window = SIZE_MAX;
    std::size_t longest_chunk = SIZE_MAX;
    /// So many blocks take as much memory as a snapshot.
    std::size_t snapshot_spacing = 1;

    /// Throws `std::invalid_argument` for a config that is bad, or that does not suit the model.
    static Limits choose(const SchedulerConfig& config, const Model& model, const Model* draft_model);

    std::size_t blocks_for(std::size_t tokens) const { return (tokens + block_size - 1) / block_size; }
    /// The most blocks of each kind that the pool may use.
    PerKind<std::size_t> capacity() const;
    /// What a sequence needs for so many blocks of its own, with its state.
    std::size_t bytes_for(std::size_t own_blocks) const;
    /// How long each of `width` sequences with a common prompt can grow, if they have the cache to themselves.
    std::size_t cache_room(std::size_t prompt_size, std::size_t width) const;

private:
    void choose_budget(const SchedulerConfig& config, const ModelInfo& model, std::size_t draft_state_bytes);
    std::size_t sliding_span() const;
};

}  // namespace vinostream
