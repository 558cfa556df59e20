#pragma once

#include "engine/scheduler.hpp"

namespace vinostream {

/// Runs tasks on an executor, many in each step. Any thread may call any member. In a child of `fork`, and after
/// `close`, those that need the executor throw an `Error`.
class Engine {
public:
    Engine(std::unique_ptr<Executor> executor, StepLimits limits);
    Engine(const Engine&) = delete;
    ~Engine();

    /// Gives the engine a thread of its own, which steps while there is work and sleeps otherwise.
    void start();
    /// For an engine without a thread. It returns at once if there is nothing to do, and never holds bulk work back.
    void step();
    bool has_requests() const;
    void add(std::unique_ptr<Task> task);

    /// Cancels every task, waits for the step in progress and lets go of the executor.
    void close();
    /// Closes every engine of the process, so that none is inside a library while `exit` unloads it.
    static void close_all();
    /// Throws an `Error` after `close`, or in a child of `fork`.
    void require_open() const;

    PipelineMetrics metrics() const;
    void check_invariants() const;

private:
    class Loop;
    Loop& loop() const;

    HomeProcess home_;
    std::shared_ptr<Loop> loop_;
};

}  // namespace vinostream
