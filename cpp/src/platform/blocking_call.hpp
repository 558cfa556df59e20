#pragma once

#include <atomic>
#include <thread>
#include <utility>

#include "platform/event_loop.hpp"

namespace vinostream {

/// Runs what would hold up the event loop on a thread of its own. Nothing joins it, so the call owns what it touches.
template <class Result>
class BlockingCall {
public:
    explicit BlockingCall(std::function<Result()> call) {
        std::thread([state = state_, call = std::move(call)]() mutable {
            try {
                state->result = std::exchange(call, nullptr)();
            } catch (...) {
                state->error = std::current_exception();
            }
            state->done = true;
            state->event.notify();
        }).detach();
    }

    Async<bool> ends_within(EventLoop::Clock::duration time, std::stop_token stop) {
        state_->event.notify(time);
        co_await state_->event.wait(stop);
        co_return state_->done.load();
    }

    Async<> wait(std::stop_token stop) {
        while (!state_->done) co_await state_->event.wait(stop);
    }

    /// Once it has ended: gives what it returned, or throws what it threw.
    Result take() {
        if (state_->error) std::rethrow_exception(std::exchange(state_->error, nullptr));
        return std::exchange(state_->result, Result());
    }

private:
    struct State {
        Event event;
        Result result;
        std::exception_ptr error;
        std::atomic<bool> done = false;
    };
    const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace vinostream
