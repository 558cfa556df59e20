#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>

#include "platform/limits.hpp"
#include "platform/thread_pool.hpp"

namespace vinostream {

struct TaskRange {
    std::size_t begin;
    std::size_t end;

    explicit operator bool() const { return begin < end; }
};

/// Hands out numbered tasks in shrinking runs: long ones first, so that a thread reads memory in order, and short
/// ones last, so that all finish together even if one started late.
class TaskQueue {
public:
    TaskQueue(std::size_t tasks, std::size_t threads, std::size_t shortest_run, std::size_t longest_run)
        : tasks_(tasks), threads_(std::min(threads, tasks)), shortest_run_(shortest_run), longest_run_(longest_run) {}

    std::size_t threads() const { return threads_; }

    TaskRange claim() {
        TaskRange run{next_.load(std::memory_order_relaxed), 0};
        do {
            const std::size_t left = tasks_ - run.begin, share = (left + threads_ - 1) / threads_;
            run.end = run.begin + std::min({left, longest_run_, std::max(shortest_run_, share)});
        } while (run && !next_.compare_exchange_weak(run.begin, run.end, std::memory_order_relaxed));
        return run;
    }

private:
    const std::size_t tasks_;
    const std::size_t threads_;
    const std::size_t shortest_run_;
    const std::size_t longest_run_;
    std::atomic<std::size_t> next_ = 0;
};

template <class Task>
void parallel_for(std::size_t threads, std::size_t tasks, const Task& task) {
    TaskQueue queue(tasks, threads, 1, 1);
    const auto work = [&] {
        while (const TaskRange run = queue.claim()) task(run.begin);
    };
    on_threads(queue.threads(), std::ref(work));
}

}  // namespace vinostream
