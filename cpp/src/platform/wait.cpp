#include "vinostream/wait.hpp"

#include <utility>

namespace vinostream {
namespace {

thread_local void (*interrupt_check)() = nullptr;

}  // namespace

Interruptible::Interruptible(void (*check)()) : outer_(std::exchange(interrupt_check, check)) {}

Interruptible::~Interruptible() {
    interrupt_check = outer_;
}

void Interruptible::check() {
    if (interrupt_check) interrupt_check();
}

bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Timeout timeout,
                const std::function<bool()>& done) {
    using namespace std::chrono;
    constexpr duration<double> kForEver = years(100);  // much longer would overflow the clock
    if (timeout && timeout->count() <= 0) return done();
    const auto deadline = steady_clock::now() + ceil<nanoseconds>(std::min(kForEver, timeout.value_or(kForEver)));
    while (interrupt_check && steady_clock::now() + 50ms < deadline) {
        if (changed.wait_for(lock, 50ms, done)) return true;
        lock.unlock();
        interrupt_check();
        lock.lock();
    }
    return changed.wait_until(lock, deadline, done);
}

}  // namespace vinostream
