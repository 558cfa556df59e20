#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace vinostream {

/// Threads of OpenVINO's pool that stay at hand for one run of a graph. An op of a small model lasts 20 microseconds,
/// so handing each to the pool anew would take a tenth of the time. Between ops they fetch the next one's weights.
///
/// Nobody waits for a thread that has not turned up, so a busy machine slows a run but doesn't stall it.
class ThreadPool {
public:
    explicit ThreadPool(std::size_t threads) : threads_(threads) {}
    ~ThreadPool() { dismiss(); }

    /// While this lives, `on_threads` on the calling thread goes to the crew.
    class Lead {
    public:
        explicit Lead(ThreadPool* crew);
        ~Lead();
    };
    static ThreadPool* current();

    /// Runs `work` on the caller, and on up to `threads - 1` others that are ready before it is done.
    void run(std::size_t threads, const std::function<void()>& work);
    /// Names memory that is worth fetching once the next work is done.
    void expect(std::span<const std::byte> memory) { expected_ = memory; }
    /// Gives the threads back to the pool.
    void dismiss();

private:
    struct Board;

    std::size_t threads_;
    std::shared_ptr<Board> board_;
    std::span<const std::byte> expected_;
};

}  // namespace vinostream
