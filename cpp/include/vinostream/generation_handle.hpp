#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "vinostream/errors.hpp"
#include "vinostream/generation_result.hpp"

namespace vinostream {

class Channel;

/// How long to wait. Unset is for ever.
using Timeout = std::optional<std::chrono::duration<double>>;

class TimeoutError : public Error {
public:
    TimeoutError() : Error("the request gave nothing in time") {}
};

/// The caller's end of a request. Any thread may use it. Copies share the request, and the last to go cancels it.
class GenerationHandle {
public:
    explicit GenerationHandle(std::shared_ptr<Channel> channel);

    GenerationStatus get_status() const;
    RequestStatus request_status() const;
    bool is_finished() const { return get_status() != GenerationStatus::RUNNING; }
    bool is_stopped() const { return get_status() == GenerationStatus::STOP; }
    bool is_cancelled() const { return get_status() == GenerationStatus::CANCEL; }

    bool can_read() const;
    /// Waits for something new and gives one entry for each sequence that has some. Empty means that the request has
    /// ended and all is read. Throws `TimeoutError`.
    std::vector<GenerationOutput> read(Timeout timeout = {});
    /// Waits for the end and gives all that is unread.
    std::vector<GenerationOutput> read_all();
    /// Waits for the end. Throws `TimeoutError`, `std::invalid_argument` if the request was IGNORED, and the cause if
    /// it FAILED.
    GenerationResult result(Timeout timeout = {}) const;

    /// Whether the request ended in time.
    bool wait(Timeout timeout = {}) const;
    /// Whether `read` would now return at once.
    bool wait_readable(Timeout timeout = {}) const;

    /// Both end the request at once, and do nothing if it has ended. What was made before stays readable.
    void stop();
    void cancel();

    /// The library's own side of the request.
    const std::shared_ptr<Channel>& channel() const;

private:
    struct Owner;
    std::shared_ptr<Owner> owner_;
};

}  // namespace vinostream
