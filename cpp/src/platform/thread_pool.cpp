#include "platform/thread_pool.hpp"

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "platform/limits.hpp"
#include "platform/memory.hpp"

namespace vinostream {
namespace {

thread_local std::span<const std::byte> next_weights;
thread_local void (*foreign_pool)(std::size_t, const std::function<void()>&) = nullptr;
std::atomic<std::size_t> pool_leaders = 0;

/// Spin, then park. An op of a small model lasts 20 microseconds, less than it takes to wake a thread. So a worker
/// pauses for about that long, then yields for about as long as an engine takes between steps, and only then sleeps.
constexpr std::size_t kPauses = 1024, kYields = 256;

void relax(std::size_t round) {
    if (round > kPauses) return std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/// Waits for an instant, and uses it to fetch a little of `wanted`: prefetches that come in bursts are dropped.
/// A round passes only when nothing is left to fetch.
void idle(std::size_t& round, std::span<const std::byte>& wanted) {
    constexpr std::size_t kStep = 256;
    if (wanted.size() < kStep) return relax(round++);
    for (std::size_t i = 0; i < kStep; i += 64) __builtin_prefetch(&wanted[i], 0, 2);
    wanted = wanted.subspan(kStep);
    relax(0);
}

/// Fork and join, for several callers at once.
class ThreadPool {
public:
    void run(std::size_t threads, const std::function<void()>& work) {
        std::size_t index = 0;
        while (index < jobs_.size() && jobs_[index].taken.exchange(true, std::memory_order_acquire)) ++index;
        if (index == jobs_.size()) return work();
        raise_to(jobs_in_use_, index + 1);
        raise_to(capacity_, threads);

        Job& job = jobs_[index];
        job.work = &work;
        job.threads = threads;
        job.next_weights = std::exchange(next_weights, {});
        job.seats.store(threads - 1, std::memory_order_release);
        if (const std::size_t wanted = std::min(spare_cores(), (threads - 1) * (index + 1)); awake_ < wanted)
            wake(wanted);
        job.attempt();
        const std::size_t joined = threads - 1 - job.seats.exchange(0, std::memory_order_relaxed);
        std::span<const std::byte> wanted = job.next_weights_of(0);
        for (std::size_t round = 0; job.finished.load(std::memory_order_acquire) < joined;) idle(round, wanted);
        job.finished.store(0, std::memory_order_relaxed);
        const std::exception_ptr error = std::exchange(job.error, nullptr);
        job.taken.store(false, std::memory_order_release);
        if (error) std::rethrow_exception(error);
    }

private:
    struct Job {
        alignas(64) std::atomic<std::size_t> seats = 0;
        const std::function<void()>* work = nullptr;
        std::size_t threads = 0;
        std::span<const std::byte> next_weights;
        alignas(64) std::atomic<std::size_t> finished = 0;
        std::atomic<bool> taken = false;
        std::mutex error_mutex;
        std::exception_ptr error;

        /// No more than fits the second-level cache.
        std::span<const std::byte> next_weights_of(std::size_t seat) const {
            const std::size_t share = next_weights.size() / threads;
            return next_weights.subspan(seat * share, std::min<std::size_t>(share, 256 << 10));
        }

        void attempt() {
            try {
                (*work)();
            } catch (...) {
                const std::lock_guard lock(error_mutex);
                error = std::current_exception();
            }
        }
    };

    static void raise_to(std::atomic<std::size_t>& value, std::size_t least) {
        for (std::size_t seen = value; seen < least && !value.compare_exchange_weak(seen, least);) continue;
    }

    std::size_t spare_cores() const {
        const std::size_t capacity = capacity_;
        return capacity - std::min(capacity, std::max<std::size_t>(pool_leaders, 1));
    }

    void wake(std::size_t wanted) {
        const std::lock_guard lock(mutex_);
        try {
            for (; awake_ < wanted; ++awake_) {
                if (awake_ == workers_) std::thread([this] { serve(); }).detach(), ++workers_;
                ++wakeups_;
                woken_.notify_one();
            }
        } catch (const std::system_error&) {  // the system has no more threads, so the caller does the work
        }
    }

    void serve() {
        std::unique_lock lock(mutex_);
        for (;; --awake_) {
            const auto is_wanted = [this] { return wakeups_ > 0; };
            if (!woken_.wait_for(lock, kTimeToRest, is_wanted)) Scratch::release_all();
            woken_.wait(lock, is_wanted);
            --wakeups_;
            lock.unlock();
            help();
            lock.lock();
        }
    }

    void help() {
        std::span<const std::byte> wanted;
        for (std::size_t round = 0; round < kPauses + kYields && awake_ <= spare_cores();) {
            for (Job& job : std::span(jobs_).first(jobs_in_use_)) {
                std::size_t seat = job.seats.load(std::memory_order_relaxed);
                if (seat == 0 || !job.seats.compare_exchange_weak(seat, seat - 1, std::memory_order_acquire)) continue;
                wanted = job.next_weights_of(seat);
                job.attempt();
                job.finished.fetch_add(1, std::memory_order_release);
                round = 0;
            }
            idle(round, wanted);
        }
    }

    std::array<Job, 64> jobs_;
    /// The capacity is the cores, or more if a pipeline was told to use more.
    std::atomic<std::size_t> jobs_in_use_ = 0, capacity_ = usable_cores(), awake_ = 0;
    std::mutex mutex_;
    std::condition_variable woken_;
    std::size_t workers_ = 0, wakeups_ = 0;
};

}  // namespace

void on_threads(std::size_t threads, const std::function<void()>& work) {
    if (threads <= 1) return threads ? work() : void();
    if (foreign_pool) return foreign_pool(threads, work);
    static auto* const pool = new ThreadPool;  // never destroyed, since its workers never end
    pool->run(threads, work);
}

void prefetch_after_work(std::span<const std::byte> memory) {
    next_weights = memory;
}

PoolLeader::PoolLeader() {
    ++pool_leaders;
}

PoolLeader::~PoolLeader() {
    --pool_leaders;
}

ForeignPool::ForeignPool(void (*run)(std::size_t, const std::function<void()>&)) {
    foreign_pool = run;
}

ForeignPool::~ForeignPool() {
    foreign_pool = nullptr;
}

}  // namespace vinostream
