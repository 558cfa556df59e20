#include "engine/engine.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "decoding/model_drafter.hpp"
#include "engine/scheduler.hpp"

namespace vinostream {

class Engine::Loop {
public:
    Loop(std::shared_ptr<Model> model, Tokenizer text, const SchedulerConfig& config,
         std::shared_ptr<Model> draft_model)
        : info(model->info()),
          limits(Limits::choose(config, *model, draft_model.get())),
          tokenizer(std::move(text)),
          model_(std::move(model)) {
        model_->reserve_cache(limits.blocks, limits.block_size);
        scheduler_.emplace(
            limits, [this](BlockId from, BlockId to) { model_->copy_block(from, to); },
            draft_model ? std::make_unique<ModelDrafter>(std::move(draft_model), info, limits) : nullptr);
    }

    void step() {
        const std::lock_guard stepping(step_mutex_);
        if (closed_) return;
        for (Ticket& ticket : take_inbox()) scheduler_->add(std::move(ticket));
        retire();
        try {
            run(scheduler_->schedule());
        } catch (...) {
            scheduler_->fail_running(std::current_exception());
        }
        retire();
    }

    void start() {
        thread_ = std::thread([this] {
            while (wait_for_work()) step();
        });
    }

    void add(Ticket ticket) {
        const std::lock_guard lock(mutex_);
        require_open();
        channels_.push_back(ticket.channel);
        inbox_.push_back(std::move(ticket));
        has_work_.notify_one();
    }

    bool has_requests() const {
        const std::lock_guard lock(mutex_);
        return !closed_ && (is_busy_ || !inbox_.empty());
    }

    PipelineMetrics metrics() const {
        const std::lock_guard lock(mutex_);
        PipelineMetrics metrics = metrics_;
        metrics.requests = std::ranges::count_if(channels_, [](const auto& channel) { return !channel->has_ended(); });
        if (metrics.requests == 0) {  // even if the step in progress still works for one that was cancelled
            metrics.scheduled_requests = 0;
            metrics.cache_usage = 0;
        }
        return metrics;
    }

    void close() {
        const std::lock_guard closing(close_mutex_);
        {
            const std::lock_guard lock(mutex_);
            closed_ = true;
            for (const auto& channel : std::exchange(channels_, {})) channel->abort(GenerationStatus::CANCEL);
            inbox_.clear();
        }
        has_work_.notify_one();
        if (thread_.joinable()) thread_.join();
        const std::lock_guard stepping(step_mutex_);
        scheduler_.reset();
        model_.reset();
    }

    void require_open() const {
        if (closed_) throw Error("the pipeline is closed");
    }

    void check_invariants() {
        const std::lock_guard stepping(step_mutex_);
        if (scheduler_) scheduler_->check_invariants();
    }

    const ModelInfo info;
    const Limits limits;
    const Tokenizer tokenizer;

private:
    void run(const Batch& batch) {
        if (batch.chunks.empty()) return;
        count(batch);
        const Logits logits = model_->forward(batch.chunks);
        for (const auto& [request, row] : batch.entries) {
            try {
                request->advance({logits.data + row * logits.stride, logits.vocabulary, logits.stride});
            } catch (...) {
                request->channel()->fail(std::current_exception());
            }
        }
    }

    /// A caller hears of an end only after the blocks are free and the metrics say so.
    void retire() {
        const auto outcomes = scheduler_->retire();
        const std::lock_guard lock(mutex_);
        measure_cache();
        for (const auto& [channel, status] : outcomes) channel->finish(status);
        std::erase_if(channels_, [](const auto& channel) { return channel->has_ended(); });
        is_busy_ = !scheduler_->empty();
    }

    void count(const Batch& batch) {
        const std::lock_guard lock(mutex_);
        ++metrics_.steps;
        metrics_.scheduled_requests = batch.entries.size();
        metrics_.recycled_requests = scheduler_->recycled_requests();
        for (const Chunk& chunk : batch.chunks) metrics_.computed_tokens += chunk.tokens.size();
        measure_cache();
    }

    void measure_cache() {
        metrics_.used_blocks = scheduler_->used_blocks();
        metrics_.cache_usage = 100 * static_cast<double>(metrics_.used_blocks) / static_cast<double>(limits.blocks);
        metrics_.max_cache_usage = std::max(metrics_.max_cache_usage, metrics_.cache_usage);
    }

    std::vector<Ticket> take_inbox() {
        const std::lock_guard lock(mutex_);
        is_busy_ |= !inbox_.empty();
        return std::exchange(inbox_, {});
    }

    bool wait_for_work() {
        std::unique_lock lock(mutex_);
        has_work_.wait(lock, [this] { return closed_ || is_busy_ || !inbox_.empty(); });
        return !closed_;
    }

    /// Held for a whole step. It guards the model and the scheduler.
    std::mutex step_mutex_;
    std::shared_ptr<Model> model_;
    std::optional<Scheduler> scheduler_;

    /// Held briefly, so that no caller waits for a step.
    mutable std::mutex mutex_;
    std::condition_variable has_work_;
    std::vector<Ticket> inbox_;
    /// Of the requests that had not ended by the last step.
    std::vector<std::shared_ptr<Channel>> channels_;
    bool is_busy_ = false;
    PipelineMetrics metrics_;
    std::atomic<bool> closed_ = false;

    std::mutex close_mutex_;
    std::thread thread_;
};

namespace {

/// Every engine of the process. Never destroyed, since it is needed during `exit`.
struct Registry {
    std::mutex mutex;
    std::vector<std::pair<HomeProcess, std::weak_ptr<void>>> loops;
};

Registry& registry() {
    static auto* const instance = new Registry;
    return *instance;
}

}  // namespace

Engine::Engine(std::shared_ptr<Model> model, Tokenizer tokenizer, const SchedulerConfig& config,
               std::shared_ptr<Model> draft_model)
    : loop_(std::make_shared<Loop>(std::move(model), std::move(tokenizer), config, std::move(draft_model))) {
    const std::lock_guard lock(registry().mutex);
    std::erase_if(registry().loops, [](const auto& entry) { return entry.second.expired(); });
    registry().loops.emplace_back(home_, loop_);
}

Engine::~Engine() {
    if (home_.is_here())
        loop_->close();
    else
        new std::shared_ptr(std::move(loop_));  // leaked: its thread cannot be joined from here
}

void Engine::close_all() {
    const std::lock_guard lock(registry().mutex);
    for (const auto& [home, entry] : registry().loops)
        if (const auto loop = entry.lock(); loop && home.is_here()) static_cast<Loop*>(loop.get())->close();
}

Engine::Loop& Engine::loop() const {
    home_.require();
    return *loop_;
}

void Engine::start() {
    loop().start();
}

void Engine::step() {
    require_open();
    loop_->step();
}

bool Engine::has_requests() const {
    return loop().has_requests();
}

void Engine::validate(const RequestSpec& spec) const {
    require_open();
    validate_request(spec, loop_->info, loop_->limits);
}

GenerationHandle Engine::add(RequestSpec spec) {
    require_open();
    Ticket ticket = make_ticket(std::move(spec), loop_->info, loop_->limits, loop_->tokenizer);
    GenerationHandle handle(ticket.channel);
    if (!handle.is_finished()) loop_->add(std::move(ticket));
    return handle;
}

void Engine::close() {
    if (home_.is_here()) loop_->close();
}

void Engine::require_open() const {
    loop().require_open();
}

const ModelInfo& Engine::model_info() const {
    return loop_->info;
}

PipelineMetrics Engine::metrics() const {
    return loop().metrics();
}

Description Engine::describe() const {
    const Limits& limits = loop_->limits;
    Description description = loop_->info.description;
    description["context_length"] = loop_->info.context;
    description["cache_size"] = static_cast<double>(limits.blocks * limits.block_bytes) / 1e9;
    description["num_kv_blocks"] = limits.blocks;
    description["block_size"] = limits.block_size;
    description["max_num_batched_tokens"] = limits.step_tokens;
    description["max_num_seqs"] = std::min(limits.sequences, limits.step_tokens);
    return description;
}

void Engine::check_invariants() const {
    loop().check_invariants();
}

}  // namespace vinostream
