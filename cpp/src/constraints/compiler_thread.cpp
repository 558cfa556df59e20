#include "constraints/compiler_thread.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <stdexcept>
#include <system_error>

#include "vinostream/errors.hpp"
#include "vinostream/wait.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kStackBytes = std::size_t{256} << 20;  // touched only as it is used
/// Of the thread's own time on a core, which a busy machine does not change.
constexpr int kLongestSeconds = 5;
constexpr double kQuickSeconds = 0.05;
/// Beside a thread of the engine, that gives it a tenth of a core.
constexpr int kSlowNiceness = 10;

double seconds_of(pthread_t thread) {
    clockid_t clock{};
    timespec time{};
    if (pthread_getcpuclockid(thread, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

class CompilerThread {
public:
    CompilerThread(const std::string& option, const std::function<void()>& work) : option_(option), work_(work) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, kStackBytes);
        const auto start = [](void* self) -> void* { return static_cast<CompilerThread*>(self)->run(), nullptr; };
        const int failure = pthread_create(&thread_, &attributes, start, this);
        pthread_attr_destroy(&attributes);
        if (failure) throw std::system_error(failure, std::generic_category(), "cannot start a thread for a grammar");
    }
    CompilerThread(const CompilerThread&) = delete;
    ~CompilerThread() {
        is_abandoned_ = true;
        std::unique_lock lock(mutex_);
        give_way();
        lock.unlock();
        pthread_join(thread_, nullptr);
    }

    void wait() {
        std::unique_lock lock(mutex_);
        while (!ended_.wait_for(lock, std::chrono::milliseconds(25), [this] { return has_ended_; })) {
            if (seconds_of(thread_) > kQuickSeconds) give_way();
            lock.unlock();
            Interruptible::check();
            lock.lock();
        }
        if (error_) std::rethrow_exception(error_);
    }

private:
    void run() {
        id_ = gettid();
        const Interruptible limits([this] {
            if (is_abandoned_) throw Error("the request has ended");
            if (seconds_of(pthread_self()) > kLongestSeconds)
                throw std::invalid_argument(option_ + ": compiling takes longer than the limit of " +
                                            std::to_string(kLongestSeconds) + " s");
        });
        try {
            work_();
        } catch (...) {
            error_ = std::current_exception();
        }
        const std::lock_guard lock(mutex_);
        has_ended_ = true;
        ended_.notify_one();
    }

    /// On Linux each thread has its own niceness. The lock keeps its id from passing to another.
    void give_way() const {
        if (id_ != 0 && !has_ended_) setpriority(PRIO_PROCESS, id_, getpriority(PRIO_PROCESS, 0) + kSlowNiceness);
    }

    const std::string& option_;
    const std::function<void()>& work_;
    std::mutex mutex_;
    std::condition_variable ended_;
    bool has_ended_ = false;
    std::exception_ptr error_;
    std::atomic<bool> is_abandoned_ = false;
    std::atomic<pid_t> id_ = 0;
    pthread_t thread_{};
};

}  // namespace

void run_compiler(const std::string& option, const std::function<void()>& work) {
    CompilerThread(option, work).wait();
}

}  // namespace vinostream
