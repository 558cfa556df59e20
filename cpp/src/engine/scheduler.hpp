#pragma once

#include <deque>
#include <vector>

#include "engine/task.hpp"

namespace vinostream {

struct StepLimits {
    /// The budget of one step.
    std::size_t units;
    /// Sequences that run at once.
    std::size_t sequences;
    /// The size of the cache, if there is one.
    std::size_t blocks = 0;
    /// Those that a step runs on, if not all.
    std::optional<std::size_t> threads = {};
};

/// Decides what each step computes: continuous batching, with chunked prefill and preemption by recomputation.
///
/// Tasks are admitted in the order of their arrival, though interactive ones may overtake. When the cache runs out, the
/// last to be admitted is preempted. So the first always moves, and every task becomes the first in time.
class Scheduler {
public:
    Scheduler(std::unique_ptr<Executor> executor, StepLimits limits) : executor(std::move(executor)), limits_(limits) {}

    void add(std::unique_ptr<Task> task);
    bool empty() const { return running_.empty() && waiting_.empty(); }
    bool has_interactive() const;
    std::span<const std::unique_ptr<Task>> running() const { return running_; }
    std::size_t preemptions() const { return preemptions_; }

    /// With `hold_bulk`, bulk tasks only decode, and only in a step that interactive ones need anyway.
    std::vector<Grant> schedule(bool hold_bulk);
    /// Drops the tasks that are ended or suspended, and those that are done, whose outcomes are yet to be announced.
    std::vector<std::pair<std::shared_ptr<RequestState>, RequestStatus>> retire();

    const std::unique_ptr<Executor> executor;

private:
    bool reserve_or_preempt();
    void admit();
    std::vector<Grant> choose_tasks(bool hold_bulk) const;

    StepLimits limits_;
    std::vector<std::unique_ptr<Task>> running_;
    std::deque<std::unique_ptr<Task>> waiting_;
    std::size_t preemptions_ = 0, overtakings_ = 0;
};

inline bool is_interactive(const std::unique_ptr<Task>& task) {
    return task->priority == Priority::interactive;
}

/// Whether a task's next step is bulk work that interactive work would feel, even in a batch with it.
inline bool is_heavy_bulk(const Task& task) {
    return task.priority == Priority::bulk && (task.is_exclusive() || !task.is_decoding());
}

}  // namespace vinostream
