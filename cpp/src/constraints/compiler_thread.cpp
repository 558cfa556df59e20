#include "constraints/compiler_thread.hpp"

#include <atomic>
#include <stdexcept>

#include "platform/thread.hpp"
#include "vinostream/errors.hpp"
#include "vinostream/wait.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kStackBytes = std::size_t{256} << 20;
/// Of the thread's own time on a core, which a busy machine does not change.
constexpr int kLongestSeconds = 5;
constexpr double kQuickSeconds = 0.05;
/// Beside a thread of the engine, that gives it a tenth of a core.
constexpr int kSlowNiceness = 10;

class CompilerThread {
public:
    CompilerThread(const std::string& option, const std::function<void()>& work) : option_(option), work_(work) {}
    CompilerThread(const CompilerThread&) = delete;
    ~CompilerThread() {
        is_abandoned_ = true;
        thread_.lower_priority(kSlowNiceness);
    }

    void wait() {
        std::unique_lock lock(mutex_);
        while (!ended_.wait_for(lock, std::chrono::milliseconds(25), [this] { return has_ended_; })) {
            if (thread_.seconds() > kQuickSeconds) thread_.lower_priority(kSlowNiceness);
            lock.unlock();
            Interruptible::check();
            lock.lock();
        }
        if (error_) std::rethrow_exception(error_);
    }

private:
    void run() {
        const Interruptible limits([this] {
            if (is_abandoned_) throw Error("the request has ended");
            if (Thread::own_seconds() > kLongestSeconds)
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

    const std::string& option_;
    const std::function<void()>& work_;
    std::mutex mutex_;
    std::condition_variable ended_;
    bool has_ended_ = false;
    std::exception_ptr error_;
    std::atomic<bool> is_abandoned_ = false;
    Thread thread_{kStackBytes, [this] { run(); }};
};

}  // namespace

void run_compiler(const std::string& option, const std::function<void()>& work) {
    CompilerThread(option, work).wait();
}

}  // namespace vinostream
