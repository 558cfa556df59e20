#pragma once

#include <pthread.h>

#include <cstddef>
#include <functional>
#include <mutex>

namespace vinostream {

/// A thread with what `std::jthread` lacks: a stack of a chosen size, a clock and a priority.
class Thread {
public:
    /// `work` must not throw. The stack is touched only as it is used.
    Thread(std::size_t stack_bytes, std::function<void()> work);
    Thread(const Thread&) = delete;
    ~Thread();

    /// Its time on a core.
    double seconds() const;
    static double own_seconds();
    /// Makes it so much nicer than the caller, unless it has ended.
    void lower_priority(int niceness);

private:
    void run();

    const std::function<void()> work_;
    /// It keeps the id from passing to another thread while that is in use.
    std::mutex mutex_;
    int id_ = 0;
    pthread_t thread_{};
};

}  // namespace vinostream
