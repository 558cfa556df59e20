#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "stream/channel.hpp"

namespace vinostream {

/// Lets one thread wait on many channels: look at them all, `wait`, look again. No ring in between is lost.
class Doorbell {
public:
    /// Rings when `channel` ends, and with `on_tokens` whenever it gets tokens too.
    void watch(Channel& channel, bool on_tokens = false) {
        channel.subscribe([bell = *this, on_tokens](std::span<const Token>, bool ended) mutable {
            if (ended || on_tokens) bell.ring();
            return true;
        });
    }

    void ring() {
        const std::lock_guard lock(state_->mutex);
        state_->rung = true;
        state_->changed.notify_one();
    }

    /// Waits for a ring since the last `wait`.
    void wait() {
        std::unique_lock lock(state_->mutex);
        state_->changed.wait(lock, [this] { return state_->rung; });
        state_->rung = false;
    }

private:
    struct State {
        std::mutex mutex;
        std::condition_variable changed;
        bool rung = false;
    };
    std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace vinostream
