#pragma once

#include <cstddef>

namespace vinostream {

/// The cost of one request, as the engine saw it: a slow consumer changes none of it. Times are in milliseconds.
struct PerfMetrics {
    std::size_t num_input_tokens = 0;
    /// Input tokens that came from the prefix cache.
    std::size_t num_cached_tokens = 0;
    /// Over all returned sequences, and with any that were made after the last one delivered.
    std::size_t num_generated_tokens = 0;
    std::size_t num_draft_tokens = 0;
    std::size_t num_accepted_tokens = 0;
    /// Time to the first token, from submission.
    double ttft = 0;
    /// Mean time for each token after the first.
    double tpot = 0;
    /// From submission to the end.
    double generate_duration = 0;

    /// Tokens a second, after the first.
    double throughput() const { return tpot > 0 ? 1000 / tpot : 0; }
    double acceptance_rate() const {
        return num_draft_tokens ? static_cast<double>(num_accepted_tokens) / static_cast<double>(num_draft_tokens) : 0;
    }
};

/// The state of a pipeline's engine.
struct PipelineMetrics {
    /// Requests that have not ended.
    std::size_t requests = 0;
    /// Requests in the latest step; 0 when the engine is idle.
    std::size_t scheduled_requests = 0;
    /// Per cent of the cache's blocks that unfinished requests hold, now and at the most.
    double cache_usage = 0;
    double max_cache_usage = 0;
    /// Blocks in use. A stopped or cancelled request counts here until the engine has let it go.
    std::size_t used_blocks = 0;

    /// Totals since the pipeline was made.
    std::size_t steps = 0;
    std::size_t computed_tokens = 0;
    std::size_t recycled_requests = 0;

    /// The seconds that the slowest live session has lately needed for an update, during which its audio waits. Only
    /// those count that are fed in real time.
    double live_lag = 0;
};

}  // namespace vinostream
