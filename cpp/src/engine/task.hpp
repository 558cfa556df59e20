#pragma once

#include <memory>
#include <optional>
#include <span>

#include "engine/priority.hpp"
#include "stream/request_state.hpp"

namespace vinostream {

/// A request as the engine sees it: work in units, such as tokens or frames, that is done over many steps. It publishes
/// to its channel. Its statuses, STOP, CANCEL and errors are the engine's business, and so is the order of work.
class Task {
public:
    Task(std::shared_ptr<RequestState> request, Priority priority) : request(std::move(request)), priority(priority) {}
    virtual ~Task() = default;

    /// The units that the next step could compute.
    virtual std::size_t demand() const = 0;
    /// Follows a step in which the executor computed so many. An exception fails this task alone.
    virtual void advance(std::size_t units) = 0;
    /// COMPLETED, LENGTH_CAPPED or OVERLENGTH, once it is done.
    virtual std::optional<RequestStatus> outcome() const = 0;

    /// Whether it waits for input. It then leaves the engine, and its request goes on when a new task is added for it.
    virtual bool is_suspended() const { return false; }

    /// Whether it gets its whole demand in every step, as decoding does. Other work is chunked, as a prefill is.
    virtual bool is_decoding() const { return false; }
    /// What a unit of chunked work takes of a step's budget.
    virtual std::size_t unit_cost() const { return 1; }
    /// Whether its next step is so slow, as an encoder is, that a step takes only one such.
    virtual bool is_exclusive() const { return false; }
    /// The most sequences that it will have.
    virtual std::size_t width() const { return 1; }

    /// For a task that holds cache. `admit` takes enough to start or resume, or none. `reserve` takes enough for the
    /// next step. Both say whether there was enough. `preempt` gives all up, and keeps what it needs to compute it
    /// again.
    virtual bool admit() { return true; }
    virtual bool reserve() { return true; }
    virtual void preempt() {}

    const std::shared_ptr<RequestState> request;
    const Priority priority;
};

/// A task's part of one step.
struct Grant {
    Task* task;
    std::size_t units = 0;
};

/// Computes the steps of one engine, whose tasks are all of the kind that it knows.
class Executor {
public:
    virtual ~Executor() = default;

    /// Computes the grants as one batch. An exception fails every running task.
    virtual void run(std::span<const Grant> grants) = 0;
    /// May spend the budget that nobody needs on decoding tasks, by raising their grants.
    virtual void speculate(std::span<Grant> /*decoding*/, std::size_t /*spare_units*/) {}
    /// Called once there has been no request for a while, to give back the memory of the busiest moment.
    virtual void rest() {}
    virtual std::size_t used_blocks() const { return 0; }
    /// Throws `std::logic_error` if the cache and these tasks disagree. For tests.
    virtual void check_invariants(std::span<const std::unique_ptr<Task>> /*running*/) const {}
};

}  // namespace vinostream
