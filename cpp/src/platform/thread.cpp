#include "platform/thread.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <system_error>

namespace vinostream {
namespace {

double seconds_of(pthread_t thread) {
    clockid_t clock{};
    timespec time{};
    if (pthread_getcpuclockid(thread, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

Thread::Thread(std::size_t stack_bytes, std::function<void()> work) : work_(std::move(work)) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    const auto start = [](void* self) -> void* { return static_cast<Thread*>(self)->run(), nullptr; };
    const int failure = pthread_create(&thread_, &attributes, start, this);
    pthread_attr_destroy(&attributes);
    if (failure) throw std::system_error(failure, std::generic_category(), "cannot start a thread");
}

Thread::~Thread() {
    pthread_join(thread_, nullptr);
}

double Thread::seconds() const {
    return seconds_of(thread_);
}

double Thread::own_seconds() {
    return seconds_of(pthread_self());
}

// On Linux each thread has its own niceness.
void Thread::lower_priority(int niceness) {
    const std::lock_guard lock(mutex_);
    if (id_ != 0) setpriority(PRIO_PROCESS, id_, getpriority(PRIO_PROCESS, 0) + niceness);
}

void Thread::run() {
    std::unique_lock lock(mutex_);
    id_ = gettid();
    lock.unlock();
    work_();
    lock.lock();
    id_ = 0;
}

}  // namespace vinostream
