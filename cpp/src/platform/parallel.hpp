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

/// Hands out the tasks one at a time, in order.
template <class Task>
void parallel_for(std::size_t threads, std::size_t tasks, const Task& task) {
    std::atomic<std::size_t> next = 0;
    const auto work = [&](std::size_t) {
        for (std::size_t index = 0; (index = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) task(index);
    };
    on_threads(std::min(threads, tasks), std::ref(work));
}

}  // namespace vinostream
