#pragma once

namespace vinostream {

/// A streamer's answer. STOP keeps the turn as far as it was delivered; CANCEL drops it.
enum class StreamingStatus { RUNNING = 0, STOP = 1, CANCEL = 2 };

/// How a request ended for its caller.
enum class GenerationStatus {
    RUNNING = 0,
    FINISHED = 1,
    IGNORED = 2,  ///< The prompt can never fit the context or the cache.
    CANCEL = 3,
    STOP = 4,
    FAILED = 5,
    DROPPED_BY_HANDLE [[deprecated("use GenerationStatus::STOP")]] = STOP,
};

/// Where a request is in the scheduler.
enum class RequestStatus {
    WAITING,
    RUNNING,
    RECYCLED,       ///< It gave up its blocks to an older request, and will resume.
    ABORTED,        ///< Stopped, cancelled or failed.
    OVERLENGTH,     ///< The context or the cache is too small.
    LENGTH_CAPPED,  ///< It reached `max_new_tokens`.
    COMPLETED,
};

enum class GenerationFinishReason { NONE, STOP, LENGTH };

constexpr bool is_waiting(RequestStatus status) {
    return status == RequestStatus::WAITING || status == RequestStatus::RECYCLED;
}

constexpr bool is_running(RequestStatus status) {
    return status == RequestStatus::RUNNING;
}

constexpr bool is_finished(RequestStatus status) {
    return !is_waiting(status) && !is_running(status);
}

constexpr bool is_legal_transition(RequestStatus from, RequestStatus to) {
    if (is_waiting(from)) return is_running(to) || to == RequestStatus::ABORTED || to == RequestStatus::OVERLENGTH;
    return is_running(from) && (to == RequestStatus::RECYCLED || is_finished(to));
}

}  // namespace vinostream
