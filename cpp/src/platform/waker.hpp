#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

namespace vinostream {

/// Wakes an asyncio loop from a thread that must not take the GIL. The loop watches `fileno`. Copies share it.
class Waker {
public:
    Waker() {
        if (state_->descriptor < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
    }

    int fileno() const { return state_->descriptor; }

    void wake(std::uint64_t waiter) const {
        const std::lock_guard lock(state_->mutex);
        if (state_->woken.empty()) eventfd_write(state_->descriptor, 1);
        state_->woken.push_back(waiter);
    }

    /// The waiters that were woken since the last call.
    std::vector<std::uint64_t> take() const {
        const std::lock_guard lock(state_->mutex);
        eventfd_t count = 0;
        eventfd_read(state_->descriptor, &count);
        return std::exchange(state_->woken, {});
    }

private:
    struct State {
        const int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        std::mutex mutex;
        std::vector<std::uint64_t> woken;

        ~State() { close(descriptor); }
    };
    std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace vinostream
