#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "platform/process.hpp"
#include "text/reply_text.hpp"
#include "vinostream/generation_handle.hpp"

namespace vinostream {

/// What lies between the maker of a reply and its `GenerationHandle`. The maker is the engine, or a loop around it that
/// joins many requests into one reply. Whichever side ends it first decides how it ended; later calls do nothing.
class Channel {
public:
    /// Hears of each step and then of the end, and returns whether to go on hearing. Tokens are the first sequence's.
    /// It runs under the channel's lock, often on the engine's thread, so it only passes the news on.
    using Listener = std::function<bool(std::span<const Token> tokens, bool ended)>;

    explicit Channel(ReplyFormat format, std::size_t sequences = 1);

    // The maker's side.

    /// Moves between WAITING, RUNNING and RECYCLED.
    void set_request_status(RequestStatus status);
    /// Appends one step's tokens to sequence `news.index`, and takes its score and finish reason. `text` is not read.
    void publish(const GenerationOutput& news);
    /// Changes the counts. The channel itself keeps the times and `num_generated_tokens`.
    void update_metrics(const std::function<void(PerfMetrics&)>& update);
    /// Ends as FINISHED. `status` is COMPLETED, LENGTH_CAPPED or OVERLENGTH.
    void finish(RequestStatus status);
    /// Ends as IGNORED.
    void refuse(const std::string& reason);
    /// Ends as FAILED.
    void fail(std::exception_ptr error);

    // Both sides.

    bool has_ended() const { return status_ != GenerationStatus::RUNNING; }
    GenerationStatus status() const { return status_; }
    RequestStatus request_status() const { return request_status_; }
    const ReplyFormat& format() const { return format_; }
    std::size_t sequences() const { return sequences_.size(); }
    /// With `replay`, the listener first hears of the steps so far. It always hears of an end that has come.
    void subscribe(Listener listener, bool replay = false);
    /// Ends as STOP or CANCEL.
    void abort(GenerationStatus status);

    // The caller's side.

    bool wait_until_ended(Timeout timeout);
    bool wait_until_readable(Timeout timeout);
    bool can_read();
    std::vector<GenerationOutput> read();
    /// Of a channel that has ended. Throws if it was refused or failed.
    GenerationResult result();
    /// The result for a consumer that ended the reply with `status` when it had this many tokens, or this text.
    GenerationResult result_up_to(std::size_t tokens, GenerationStatus status);
    GenerationResult result_up_to(const std::string& text, GenerationStatus status);

private:
    using Clock = std::chrono::steady_clock;

    struct Sequence {
        GenerationOutput made;
        std::size_t read = 0;
        /// Stands at `read`.
        ReplyText text;
    };

    std::unique_lock<std::mutex> lock();
    void end(GenerationStatus status, RequestStatus request_status, std::exception_ptr error = nullptr);
    void move_to(RequestStatus status);
    bool is_complete(const Sequence& sequence) const;
    bool has_unread() const;
    GenerationResult assemble(std::vector<GenerationOutput> sequences, GenerationStatus status) const;
    GenerationOutput first_tokens(std::size_t count, GenerationStatus status) const;

    const ReplyFormat format_;
    const HomeProcess home_;
    const Clock::time_point submitted_ = Clock::now();

    std::mutex mutex_;
    /// Two, so that a caller who waits for the end is not woken by every token.
    std::condition_variable readable_, ended_;
    std::atomic<GenerationStatus> status_ = GenerationStatus::RUNNING;
    std::atomic<RequestStatus> request_status_ = RequestStatus::WAITING;
    std::exception_ptr error_;
    std::vector<Sequence> sequences_;
    /// The length of the first sequence after each step.
    std::vector<std::size_t> steps_;
    std::vector<Listener> listeners_;
    PerfMetrics metrics_;
};

}  // namespace vinostream
