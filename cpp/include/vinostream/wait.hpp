#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

namespace vinostream {

/// How long to wait. Unset is for ever.
using Timeout = std::optional<std::chrono::duration<double>>;

/// Lets a thread leave the library's slow calls, as Python must on Ctrl-C and a server when its client has gone. While
/// this lives, they call `check` about every 50 ms on the thread that made it, and pass on what that throws.
class Interruptible {
public:
    explicit Interruptible(std::function<void()> check);
    Interruptible(const Interruptible&) = delete;
    ~Interruptible();

    /// Calls the thread's newest check, or from within a check the one before it.
    static void check();

private:
    const std::function<void()> check_;
    const Interruptible* const outer_;
};

/// Every wait of a caller is this one. It says whether `done` came to hold in time.
bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Timeout timeout,
                const std::function<bool()>& done);

}  // namespace vinostream
