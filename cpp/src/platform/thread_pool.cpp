#include "platform/thread_pool.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "platform/limits.hpp"
#include "platform/memory.hpp"

namespace vinostream {
namespace {

thread_local std::span<const std::byte> next_weights;
thread_local void (*foreign_pool)(std::size_t, const Work&) = nullptr;
thread_local const std::atomic<bool>* gives_way = nullptr;
std::atomic<std::size_t> pool_leaders = 0;

/// Spin, then park. An op of a small model lasts 20 microseconds, less than it takes to wake a thread. So a worker
/// pauses for about that long, then yields for about as long as an engine takes between steps, and only then sleeps.
constexpr std::size_t kPauses = 1024, kYields = 256;

void relax(std::size_t round) {
    if (round > kPauses) return std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");  // `yield` takes no time at all on most cores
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

/// Fork and join, for several callers at once. A job has a seat for each worker, on a cache line of its own, and a
/// worker keeps to the seat that it had last. So no two threads contend for a line, and each meets its own share of the
/// rows, and of the weights that it has fetched, in one op after another.
class ThreadPool {
public:
    void run(std::size_t threads, const Work& work) {
        std::size_t index = 0;
        while (index < kJobs && jobs_[index].taken.exchange(true, std::memory_order_acquire)) ++index;
        if (index == kJobs) return work(0);
        Job& job = jobs_[index];
        const std::span<Seat> seats = job.seats_for(threads);
        raise_to(jobs_in_use_, index + 1);
        raise_to(capacity_, seats.size());

        const std::span<const std::byte> weights = std::exchange(next_weights, {});
        const std::size_t share = weights.size() / threads;
        const State offer = gives_way && gives_way->load(std::memory_order_relaxed) ? State::Spare : State::Open;
        for (std::size_t i = 0; i < seats.size(); ++i) {
            seats[i].work = &work;
            seats[i].next_weights = weights.subspan(i * share, std::min(share, kFetchedBytes));
            if (i > 0) seats[i].state.store(offer, std::memory_order_release);
        }
        if (const std::size_t wanted = std::min(spare_cores(), (threads - 1) * (index + 1)); awake_ < wanted)
            wake(wanted);
        seats[0].attempt(0);

        for (Seat& seat : seats.subspan(1)) seat.change(offer, State::Empty);
        std::span<const std::byte> wanted = seats[0].next_weights;
        std::exception_ptr error;
        for (std::size_t round = 0; Seat & seat : seats) {
            while (seat.state.load(std::memory_order_acquire) != State::Empty) idle(round, wanted);
            if (seat.error) error = std::exchange(seat.error, nullptr);
        }
        job.taken.store(false, std::memory_order_release);
        if (error) std::rethrow_exception(error);
    }

    bool has_job() const {
        return std::ranges::any_of(jobs_, [](const Job& job) { return job.taken.load(std::memory_order_relaxed); });
    }

private:
    static constexpr std::size_t kJobs = 64, kSeats = 256;
    /// No more than fits the second-level cache.
    static constexpr std::size_t kFetchedBytes = 256 << 10;

    /// A spare seat is for a worker that no open one needs.
    enum class State { Empty, Open, Spare, Taken };

    struct alignas(64) Seat {
        std::atomic<State> state = State::Empty;
        const Work* work = nullptr;
        std::span<const std::byte> next_weights;
        std::exception_ptr error;

        /// It reads first, which leaves the line with its owner.
        bool change(State from, State to) {
            return state.load(std::memory_order_relaxed) == from &&
                   state.compare_exchange_strong(from, to, std::memory_order_acquire);
        }

        void attempt(std::size_t number) {
            try {
                (*work)(number);
            } catch (...) {
                error = std::current_exception();
            }
        }
    };

    struct Job {
        alignas(64) std::atomic<bool> taken = false;
        /// The most seats that it has had. They are there once this is above 0.
        alignas(64) std::atomic<std::size_t> width = 0;
        std::unique_ptr<Seat[]> seats;

        std::span<Seat> seats_for(std::size_t threads) {
            if (!seats) seats = std::make_unique<Seat[]>(kSeats);
            raise_to(width, std::min(threads, kSeats));
            return {seats.get(), std::min(threads, kSeats)};
        }

        /// Takes the `usual` seat if it is on offer, or else may make another the usual one.
        Seat* take(State offer, std::size_t& usual, bool look_around) const {
            const std::size_t count = width.load(std::memory_order_acquire);
            if (count == 0) return nullptr;
            if (seats[usual].change(offer, State::Taken)) return &seats[usual];
            if (!look_around && seats[usual].state.load(std::memory_order_relaxed) != State::Taken) return nullptr;
            for (std::size_t i = 1; i < count; ++i)
                if (seats[i].change(offer, State::Taken)) return &seats[usual = i];
            return nullptr;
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
        std::array<std::size_t, kJobs> usual_seats{};
        std::unique_lock lock(mutex_);
        for (;; --awake_) {
            const auto is_wanted = [this] { return wakeups_ > 0; };
            if (!woken_.wait_for(lock, kTimeToRest, is_wanted)) Scratch::release_all();
            woken_.wait(lock, is_wanted);
            --wakeups_;
            lock.unlock();
            help(usual_seats);
            lock.lock();
        }
    }

    void help(std::array<std::size_t, kJobs>& usual_seats) {
        constexpr std::size_t kPollsToLookAround = 256;
        std::span<const std::byte> wanted;
        State last = State::Spare;
        for (std::size_t round = 0, polls = 0; round < kPauses + kYields && awake_ <= spare_cores();) {
            const auto work_at = [&](State offer) {
                const bool look_around = polls % kPollsToLookAround == 0 || round > kPauses;
                for (std::size_t job = 0; job < jobs_in_use_; ++job) {
                    Seat* seat = jobs_[job].take(offer, usual_seats[job], look_around);
                    if (!seat) continue;
                    wanted = seat->next_weights;
                    seat->attempt(usual_seats[job]);
                    seat->state.store(State::Empty, std::memory_order_release);
                    last = offer;
                    return true;
                }
                return false;
            };
            const bool is_free = last == State::Spare || round > kPauses + kYields / 2;
            if (work_at(State::Open) || (is_free && work_at(State::Spare))) {
                round = 0;
                polls = last == State::Spare ? 0 : 1;
            } else {
                ++polls;
                idle(round, wanted);
            }
        }
    }

    std::array<Job, kJobs> jobs_;
    /// The capacity is the cores, or more if a pipeline was told to use more.
    std::atomic<std::size_t> jobs_in_use_ = 0, capacity_ = usable_cores(), awake_ = 0;
    std::mutex mutex_;
    std::condition_variable woken_;
    std::size_t workers_ = 0, wakeups_ = 0;
};

ThreadPool& pool() {
    static auto* const instance = new ThreadPool;  // never destroyed, since its workers never end
    return *instance;
}

}  // namespace

void on_threads(std::size_t threads, const Work& work) {
    if (threads <= 1) return threads ? work(0) : void();
    if (foreign_pool) return foreign_pool(threads, work);
    pool().run(threads, work);
}

bool has_work_for_several_threads() {
    return pool_leaders > 1 || pool().has_job();
}

void prefetch_after_work(std::span<const std::byte> memory) {
    next_weights = memory;
}

PoolLeader::PoolLeader(const std::atomic<bool>* yields) {
    gives_way = yields;
    ++pool_leaders;
}

PoolLeader::~PoolLeader() {
    gives_way = nullptr;
    --pool_leaders;
}

ForeignPool::ForeignPool(void (*run)(std::size_t, const Work&)) {
    foreign_pool = run;
}

ForeignPool::~ForeignPool() {
    foreign_pool = nullptr;
}

}  // namespace vinostream
