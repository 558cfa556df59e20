#include "vinostream/wait.hpp"

#include <utility>

namespace vinostream {
namespace {

thread_local const Interruptible* newest = nullptr;

}  // namespace

Interruptible::Interruptible(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(newest, this)) {}

Interruptible::~Interruptible() {
    newest = outer_;
}

void Interruptible::check() {
    if (!newest || !newest->check_) return;
    const struct Restore {
        const Interruptible* running;
        ~Restore() { newest = running; }
    } restore{std::exchange(newest, newest->outer_)};
    restore.running->check_();
}

bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Timeout timeout,
                const std::function<bool()>& done) {
    using namespace std::chrono;
    constexpr duration<double> kForEver = years(100);  // much longer would overflow the clock
    if (timeout && timeout->count() <= 0) return done();
    const auto deadline = steady_clock::now() + ceil<nanoseconds>(std::min(kForEver, timeout.value_or(kForEver)));
    while (newest && steady_clock::now() + 50ms < deadline) {
        if (changed.wait_for(lock, 50ms, done)) return true;
        lock.unlock();
        Interruptible::check();
        lock.lock();
    }
    return changed.wait_until(lock, deadline, done);
}

}  // namespace vinostream
