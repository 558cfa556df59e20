#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

namespace vinostream {

/// How long to wait. Unset is for ever.
using Timeout = std::optional<std::chrono::duration<double>>;

/// Lets a thread leave the library's blocking calls, as Python must on Ctrl-C. While this lives, they call `check`
/// every 50 ms on the thread that made it, and pass on what that throws.
class Interruptible {
public:
    explicit Interruptible(void (*check)());
    Interruptible(const Interruptible&) = delete;
    ~Interruptible();

    static void check();

private:
    void (*outer_)();
};

/// Every wait of a caller is this one. It says whether `done` came to hold in time.
bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Timeout timeout,
                const std::function<bool()>& done);

}  // namespace vinostream
