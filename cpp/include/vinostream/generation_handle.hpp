#pragma once

#include <memory>
#include <vector>

#include "vinostream/errors.hpp"
#include "vinostream/generation_result.hpp"
#include "vinostream/wait.hpp"

namespace vinostream {

class ReplyChannel;
class RequestState;

class TimeoutError : public Error {
public:
    TimeoutError() : Error("the request gave nothing in time") {}
};

/// The caller's end of a request. Any thread may use it. Copies share the request, and the last to go cancels it.
class RequestHandle {
public:
    explicit RequestHandle(const std::shared_ptr<RequestState>& request);

    GenerationStatus get_status() const;
    RequestStatus request_status() const;
    bool is_finished() const { return get_status() != GenerationStatus::RUNNING; }
    bool is_stopped() const { return get_status() == GenerationStatus::STOP; }
    bool is_cancelled() const { return get_status() == GenerationStatus::CANCEL; }
    bool can_read() const;

    /// Whether the request ended in time.
    bool wait(Timeout timeout = {}) const;
    /// Whether a `read` would now return at once.
    bool wait_readable(Timeout timeout = {}) const;
    /// For an event loop: each calls `function` once, when the wait above would end. It must be quick, and not use the
    /// request.
    void when_finished(std::function<void()> function) const;
    void when_readable(std::function<void()> function) const;

    /// Both end the request at once, and do nothing if it has ended. What was made before stays readable.
    void stop();
    void cancel();

protected:
    /// Waits until `read` gives something, or the request has ended.
    template <class Read>
    auto read_when_ready(Timeout timeout, Read read) const {
        while (true) {  // again only if another thread read first
            if (!wait_readable(timeout)) throw TimeoutError();
            const bool ended = is_finished();
            if (auto items = read(); ended || !items.empty()) return items;
        }
    }

private:
    std::shared_ptr<RequestState> request_;
};

/// The handle of a request that makes tokens.
class GenerationHandle : public RequestHandle {
public:
    explicit GenerationHandle(std::shared_ptr<ReplyChannel> channel);

    /// Waits for something new and gives one entry for each sequence that has some. Empty means that the request has
    /// ended and all is read. Throws `TimeoutError`.
    std::vector<GenerationOutput> read(Timeout timeout = {});
    /// Waits for the end and gives all that is unread.
    std::vector<GenerationOutput> read_all();
    /// Waits for the end. Throws `TimeoutError`, `std::invalid_argument` if the request was IGNORED, and the cause if
    /// it FAILED.
    GenerationResult result(Timeout timeout = {}) const;

    /// The library's own side of the request.
    const std::shared_ptr<ReplyChannel>& channel() const { return channel_; }

private:
    std::shared_ptr<ReplyChannel> channel_;
};

}  // namespace vinostream
