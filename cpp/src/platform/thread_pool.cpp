#include "platform/thread_pool.hpp"

#include <tbb/task_arena.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

namespace vinostream {
namespace {

thread_local ThreadPool* led_crew = nullptr;

/// Spins for about as long as the pause between two ops, and from then on lets other threads have the core.
void relax(std::size_t round) {
    if (round > 1024) return std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

}  // namespace

/// A thread may turn up after the run has ended, so it shares this with the crew.
struct ThreadPool::Board {
    alignas(64) std::atomic<std::size_t> seats = 0;
    std::atomic<bool> dismissed = false;
    const std::function<void()>* work = nullptr;
    std::span<const std::byte> expected;

    alignas(64) std::atomic<std::size_t> finished = 0;
    std::mutex error_mutex;
    std::exception_ptr error;

    void attempt() {
        try {
            (*work)();
        } catch (...) {
            const std::lock_guard lock(error_mutex);
            error = std::current_exception();
        }
    }

    void serve(std::size_t rank, std::size_t threads) {
        // No more than fits the second-level cache, in steps short enough to notice new work.
        constexpr std::size_t kMostFetched = 256 << 10, kStep = 512;
        std::span<const std::byte> wanted;
        for (std::size_t round = 0; !dismissed.load(std::memory_order_relaxed);) {
            if (std::size_t free = seats.load(std::memory_order_relaxed); free > 0) {
                if (!seats.compare_exchange_weak(free, free - 1, std::memory_order_acquire)) continue;
                const std::size_t share = expected.size() / threads;
                wanted = expected.subspan(rank * share, std::min(share, kMostFetched));
                attempt();
                finished.fetch_add(1, std::memory_order_release);
                round = 0;
            } else if (wanted.size() >= kStep) {
                for (std::size_t i = 0; i < kStep; i += 64) __builtin_prefetch(&wanted[i], 0, 2);
                wanted = wanted.subspan(kStep);
            } else {
                relax(round++);
            }
        }
    }
};

ThreadPool::Lead::Lead(ThreadPool* crew) {
    led_crew = crew;
}

ThreadPool::Lead::~Lead() {
    led_crew = nullptr;
}

ThreadPool* ThreadPool::current() {
    return led_crew;
}

void ThreadPool::run(std::size_t threads, const std::function<void()>& work) {
    if (!board_) {
        board_ = std::make_shared<Board>();
        for (std::size_t rank = 1; rank < threads_; ++rank)
            tbb::this_task_arena::enqueue([board = board_, rank, threads = threads_] { board->serve(rank, threads); });
    }
    Board& board = *board_;
    board.work = &work;
    board.expected = expected_;
    board.seats.store(threads - 1, std::memory_order_release);
    board.attempt();
    const std::size_t taken = threads - 1 - board.seats.exchange(0, std::memory_order_relaxed);
    for (std::size_t round = 0; board.finished.load(std::memory_order_acquire) < taken; ++round) relax(round);
    board.finished.store(0, std::memory_order_relaxed);
    if (board.error) std::rethrow_exception(std::exchange(board.error, nullptr));
}

void ThreadPool::dismiss() {
    if (board_) std::exchange(board_, nullptr)->dismissed = true;
}

}  // namespace vinostream
