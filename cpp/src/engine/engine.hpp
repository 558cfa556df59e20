#pragma once

#include <memory>
#include <vector>

#include "decoding/model.hpp"
#include "decoding/request_spec.hpp"
#include "platform/process.hpp"
#include "vinostream/generation_handle.hpp"
#include "vinostream/scheduler_config.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// Runs requests on a model, many in each step. Any thread may call any member. In a child of `fork`, and after
/// `close`, those that need the model throw an `Error`.
class Engine {
public:
    /// `draft_model`, if there is one, drafts for every request that has no beams and no prompt lookup.
    Engine(std::shared_ptr<Model> model, Tokenizer tokenizer, const SchedulerConfig& config = {},
           std::shared_ptr<Model> draft_model = nullptr);
    ~Engine();

    /// Gives the engine a thread of its own, which steps while there is work and sleeps otherwise.
    void start();
    /// For an engine without a thread. It returns at once if there is nothing to do.
    void step();
    bool has_requests() const;

    /// Throws `std::invalid_argument` for a request that makes no sense on this model.
    void validate(const RequestSpec& spec) const;
    /// Validates and queues a request. One that can never fit comes back IGNORED.
    GenerationHandle add(RequestSpec spec);

    /// Cancels every request, waits for the step in progress and lets go of the model.
    void close();
    /// Closes every engine of the process, so that none is inside a library while `exit` unloads it.
    static void close_all();
    /// Throws an `Error` after `close`, or in a child of `fork`.
    void require_open() const;

    const ModelInfo& model_info() const;
    PipelineMetrics metrics() const;
    /// The model's description, with the scheduler's settings and the size of the cache.
    Description describe() const;
    /// Throws `std::logic_error` if a block is leaked or wrongly shared. For tests.
    void check_invariants() const;

private:
    class Loop;
    Loop& loop() const;

    HomeProcess home_;
    std::shared_ptr<Loop> loop_;
};

}  // namespace vinostream
