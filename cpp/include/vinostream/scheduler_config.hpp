#pragma once

#include <cstddef>
#include <optional>

namespace vinostream {

/// How requests share a model. What is left unset is chosen to suit the model and the machine.
struct SchedulerConfig {
    /// Tokens in one step. By default, about a quarter of a second's work.
    std::optional<std::size_t> max_num_batched_tokens;
    /// Sequences that run at once. Each beam is one.
    std::size_t max_num_seqs = 256;
    /// The size of the cache in blocks. Give this or `cache_size`, or neither.
    std::optional<std::size_t> num_kv_blocks;
    /// Tokens in a block; 16 unless the model needs another size.
    std::optional<std::size_t> block_size;
    /// The size of the cache in GB. Its memory is touched only as it is used.
    std::optional<double> cache_size;
    bool enable_prefix_caching = true;
    /// The most GB that the cache takes when its size is not given. By default, a third of the memory.
    std::optional<double> max_cache_size = {};

    /// Throws a `std::invalid_argument` that names a bad value or combination.
    void validate() const;
};

}  // namespace vinostream
