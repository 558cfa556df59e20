#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <span>

namespace vinostream {

/// Each thread that takes part has its own seat, below the number of threads. The caller's is 0.
using Work = std::function<void(std::size_t seat)>;

/// Runs `work` on the caller, and on up to `threads - 1` workers of the process's one pool that are ready before it is
/// done. Nobody waits for a worker that has not turned up, so a busy machine slows a step but doesn't stall it.
void on_threads(std::size_t threads, const Work& work);

/// At this instant. Sampled over a job, it gives the share of time that more cores could not shorten.
bool has_work_for_several_threads();

/// Names memory that the threads of this thread's next `on_threads` fetch while they wait: the next op's weights.
void prefetch_after_work(std::span<const std::byte> memory);

/// Marks its thread as one that computes. The pool keeps only as many workers awake as leaders leave cores, so two
/// pipelines on two cores take one each, and the one that is left takes both.
struct PoolLeader {
    /// While `yields` is set, its jobs get only the workers that no other job needs.
    explicit PoolLeader(const std::atomic<bool>* yields = nullptr);
    PoolLeader(const PoolLeader&) = delete;
    ~PoolLeader();
};

/// While this lives, `on_threads` on its thread goes to another pool, whose threads would contend with ours.
struct ForeignPool {
    explicit ForeignPool(void (*run)(std::size_t threads, const Work& work));
    ForeignPool(const ForeignPool&) = delete;
    ~ForeignPool();
};

}  // namespace vinostream
