#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <stop_token>
#include <vector>

#include "platform/process.hpp"
#include "vinostream/metrics.hpp"
#include "vinostream/status.hpp"
#include "vinostream/wait.hpp"

namespace vinostream {

/// What the maker of a request and its caller share, whatever it makes. Whichever side ends it first decides how it
/// ended; later calls do nothing.
class RequestState {
public:
    virtual ~RequestState() = default;

    // The maker's side.

    /// Moves between WAITING, RUNNING and RECYCLED.
    void set_request_status(RequestStatus status);
    /// Changes the counts. The times and `num_generated_tokens` follow from what is published.
    void update_metrics(const std::function<void(PerfMetrics&)>& update);
    /// Ends as FINISHED. `status` is COMPLETED, LENGTH_CAPPED or OVERLENGTH.
    void finish(RequestStatus status);
    /// Ends as IGNORED.
    void refuse(const std::string& reason);
    /// Ends as FAILED.
    void fail(std::exception_ptr error);

    // Both sides.

    /// Ends as STOP or CANCEL.
    void abort(GenerationStatus status);
    bool has_ended() const { return status_ != GenerationStatus::RUNNING; }
    GenerationStatus status() const { return status_; }
    RequestStatus request_status() const { return request_status_; }
    /// Requested when it ends.
    std::stop_token stop_token() const { return stop_.get_token(); }
    /// Calls `listener(ended)` now, after each step and at the end, for as long as it returns true. That is under the
    /// lock and often on the engine's thread, so it only passes the news on.
    void listen(std::function<bool(bool ended)> listener);

protected:
    friend class RequestHandle;

    std::unique_lock<std::mutex> lock();
    /// Both need the lock. `announce` tells of a step that made `count` items, and lets go of it.
    virtual bool has_unread() const = 0;
    void announce(std::unique_lock<std::mutex> guard, std::size_t count);

    std::exception_ptr error_;
    PerfMetrics metrics_;

private:
    void end(GenerationStatus status, RequestStatus request_status, std::exception_ptr error = nullptr);
    void move_to(RequestStatus status);
    double elapsed_milliseconds() const;

    const HomeProcess home_;
    const std::chrono::steady_clock::time_point submitted_ = std::chrono::steady_clock::now();
    std::mutex mutex_;
    /// Two, so that a caller who waits for the end is not woken by every step.
    std::condition_variable readable_, ended_;
    std::atomic<GenerationStatus> status_ = GenerationStatus::RUNNING;
    std::atomic<RequestStatus> request_status_ = RequestStatus::WAITING;
    std::stop_source stop_;
    std::vector<std::function<bool(bool)>> listeners_;
};

/// Requests to count, and to cancel together. Any thread may use it.
class RequestGroup {
public:
    /// After `cancel`, the request is cancelled at once.
    void add(const std::shared_ptr<RequestState>& request);
    std::size_t count_open() const { return open().size(); }
    void cancel();

private:
    std::vector<std::shared_ptr<RequestState>> open() const;

    const HomeProcess home_;
    mutable std::mutex mutex_;
    std::vector<std::weak_ptr<RequestState>> requests_;
    std::atomic<bool> cancelled_ = false;
};

}  // namespace vinostream
