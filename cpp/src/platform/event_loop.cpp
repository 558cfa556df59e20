#include "platform/event_loop.hpp"

#include <thread>

namespace vinostream {
namespace {

thread_local EventLoop* running_loop = nullptr;

/// A coroutine that nobody awaits. It frees itself.
struct Detached {
    struct promise_type : AsyncValue<void> {
        Detached get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void unhandled_exception() { std::terminate(); }
    };
};

Detached run_detached(std::function<Async<>()> coroutine, std::mutex& mutex, std::size_t& count) {
    co_await coroutine();
    const std::lock_guard lock(mutex);
    --count;
}

}  // namespace

void EventLoop::spawn(std::function<Async<>()> coroutine) {
    {
        const std::lock_guard lock(mutex_);
        if (!has_thread_) std::thread([self = shared_from_this()] { self->run(); }).detach();
        has_thread_ = true;
        ++coroutines_;
    }
    post([this, start = std::move(coroutine)]() mutable { run_detached(std::move(start), mutex_, coroutines_); });
}

void EventLoop::post(std::function<void()> job, Clock::duration delay) {
    const std::lock_guard lock(mutex_);
    if (has_thread_) jobs_.emplace(Clock::now() + delay, std::move(job));
    posted_.notify_one();
}

void EventLoop::run() {
    running_loop = this;
    std::unique_lock lock(mutex_);
    while (coroutines_ > 0) {
        if (jobs_.empty()) {
            posted_.wait(lock);
        } else if (const Clock::time_point due = jobs_.begin()->first; due > Clock::now()) {
            posted_.wait_until(lock, due);
        } else {
            std::function<void()> job = std::move(jobs_.extract(jobs_.begin()).mapped());
            lock.unlock();
            std::exchange(job, nullptr)();
            lock.lock();
        }
    }
    jobs_.clear();
    has_thread_ = false;
}

/// Only the loop's thread changes it.
struct Event::State {
    const std::shared_ptr<EventLoop> loop;
    std::coroutine_handle<> waiter;
    bool notified = false;

    struct Awaiter {
        State* state;
        bool await_ready() const { return state->notified; }
        void await_suspend(std::coroutine_handle<> coroutine) const { state->waiter = coroutine; }
        void await_resume() const { state->notified = false; }
    };
};

Event::Event(std::shared_ptr<EventLoop> loop)
    : state_(new State{loop ? std::move(loop) : running_loop->shared_from_this()}) {}

void Event::notify(EventLoop::Clock::duration delay) const {
    const auto wake = [state = state_] {
        state->notified = true;
        if (const auto waiter = std::exchange(state->waiter, nullptr)) waiter.resume();
    };
    state_->loop->post(wake, delay);
}

Async<> Event::wait(std::stop_token stop) const {
    const std::stop_callback<std::function<void()>> wake(stop, [this] { notify(); });
    const State::Awaiter notified{state_.get()};
    co_await notified;
    if (stop.stop_requested()) throw Interrupted{};
}

Async<Semaphore::Permit> Semaphore::acquire(std::stop_token stop, bool jump_queue) {
    const auto place = waiting_.emplace(jump_queue ? waiting_.begin() : waiting_.end());
    const Permit leave(nullptr, [this, place](void*) { waiting_.erase(place), wake_first(); });
    while (free_ == 0 || place != waiting_.begin()) co_await place->wait(stop);
    --free_;
    co_return Permit(this, [this](void*) { ++free_, wake_first(); });
}

void Semaphore::wake_first() const {
    if (free_ > 0 && !waiting_.empty()) waiting_.front().notify();
}

}  // namespace vinostream
