#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

namespace vinostream {

/// A queue between threads. It has no bound, so a producer never waits.
template <class T>
class SynchronizedQueue {
public:
    /// False, and the value is dropped, if the queue is closed.
    bool push(T value) {
        {
            const std::lock_guard lock(mutex_);
            if (closed_) return false;
            values_.push_back(std::move(value));
        }
        changed_.notify_one();
        return true;
    }

    /// Waits for a value. Gives nothing once the queue is closed and empty.
    std::optional<T> pull() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return closed_ || !values_.empty(); });
        if (values_.empty()) return std::nullopt;
        std::optional<T> value(std::move(values_.front()));
        values_.pop_front();
        return value;
    }

    /// What is already queued can still be pulled.
    void close() {
        {
            const std::lock_guard lock(mutex_);
            closed_ = true;
        }
        changed_.notify_all();
    }

    bool empty() const {
        const std::lock_guard lock(mutex_);
        return values_.empty();
    }

private:
    mutable std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<T> values_;
    bool closed_ = false;
};

}  // namespace vinostream
