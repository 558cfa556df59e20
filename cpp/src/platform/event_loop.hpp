#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "platform/async.hpp"

namespace vinostream {

/// Unwinds a coroutine whose request has ended.
struct Interrupted {};

/// Runs coroutines on one thread, which exists while there are any. Nothing joins it, so nothing waits for it to close.
class EventLoop : public std::enable_shared_from_this<EventLoop> {
public:
    using Clock = std::chrono::steady_clock;

    /// Any thread may call both. `coroutine` must not throw. With no coroutine left, a job is dropped.
    void spawn(std::function<Async<>()> coroutine);
    void post(std::function<void()> job, Clock::duration delay = {});

private:
    void run();

    std::mutex mutex_;
    std::condition_variable posted_;
    std::multimap<Clock::time_point, std::function<void()>> jobs_;
    std::size_t coroutines_ = 0;
    bool has_thread_ = false;
};

/// Wakes a coroutine from any thread. It looks, waits and looks again, and no `notify` is lost. Copies share it.
class Event {
public:
    /// By default, of the loop that is running on this thread.
    explicit Event(std::shared_ptr<EventLoop> loop = nullptr);

    void notify(EventLoop::Clock::duration delay = {}) const;
    /// Throws `Interrupted` once `stop` is requested.
    Async<> wait(std::stop_token stop) const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// A counting semaphore for the coroutines of one loop, which it serves in the order of asking.
class Semaphore {
public:
    /// It goes back with its last copy.
    using Permit = std::shared_ptr<void>;

    explicit Semaphore(std::size_t permits) : free_(permits) {}
    Async<Permit> acquire(std::stop_token stop, bool jump_queue = false);

private:
    void wake_first() const;

    std::size_t free_;
    std::list<Event> waiting_;
};

}  // namespace vinostream
