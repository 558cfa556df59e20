#include "engine/engine.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "platform/memory.hpp"
#include "platform/thread_pool.hpp"

namespace vinostream {

class Engine::Loop {
public:
    Loop(std::unique_ptr<Executor> executor, StepLimits limits)
        : scheduler_(std::in_place, std::move(executor), limits), blocks_(limits.blocks), threads_(limits.threads) {}

    /// Says whether it computed anything.
    bool step(bool on_own_thread) {
        const std::lock_guard stepping(step_mutex_);
        if (closed_) return false;
        for (auto& task : take_inbox()) scheduler_->add(std::move(task));
        retire();
        std::vector<Grant> grants;
        try {
            const bool gives_way = on_own_thread && Claim::any() && Clock::now() < bulk_resumes_;
            const bool goes_on = gives_way && Claim::leave_a_core() && !scheduler_->has_interactive();
            grants = scheduler_->schedule(gives_way && !goes_on);
            if (on_own_thread) update_claim();
            if (!grants.empty()) run(grants, goes_on);
        } catch (...) {
            for (const auto& task : scheduler_->running()) task->request->fail(std::current_exception());
        }
        retire();
        if (on_own_thread) update_claim();
        return !grants.empty();
    }

    void start() {
        thread_ = std::thread([this] {
            for (bool computed = true; wait_for_work(computed);) computed = step(true);
        });
    }

    void add(std::unique_ptr<Task> task) {
        const std::lock_guard lock(mutex_);
        require_open();
        if (task->request->request_status() == RequestStatus::WAITING) requests_.add(task->request);  // else resumed
        if (is_interactive(task)) may_yield_ = false;  // it waits for the step in progress
        inbox_.push_back(std::move(task));
        has_work_.notify_one();
    }

    bool has_requests() const {
        const std::lock_guard lock(mutex_);
        return !closed_ && (is_busy_ || !inbox_.empty());
    }

    PipelineMetrics metrics() const {
        const std::lock_guard lock(mutex_);
        PipelineMetrics metrics = metrics_;
        metrics.requests = requests_.count_open();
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
            requests_.cancel();
            inbox_.clear();
        }
        has_work_.notify_one();
        if (thread_.joinable()) thread_.join();
        const std::lock_guard stepping(step_mutex_);
        scheduler_.reset();
        claim_.reset();
    }

    void require_open() const {
        if (closed_) throw Error("the pipeline is closed");
    }

    void check_invariants() {
        const std::lock_guard stepping(step_mutex_);
        if (scheduler_) scheduler_->executor->check_invariants(scheduler_->running());
    }

private:
    using Clock = std::chrono::steady_clock;

    void run(std::span<const Grant> grants, bool on_spare_cores) {
        const PoolLeader leader(on_spare_cores ? &may_yield_ : nullptr);
        count(grants);
        const bool is_bulk =
            !claim_ || std::ranges::any_of(grants, [](const Grant& grant) { return is_heavy_bulk(*grant.task); });
        const Clock::time_point start = Clock::now();
        scheduler_->executor->run(grants);
        for (const auto& [task, units] : grants) {
            try {
                task->advance(units);
            } catch (...) {
                task->request->fail(std::current_exception());
            }
        }
        if (is_bulk && !on_spare_cores)
            bulk_resumes_ = start + (Clock::now() - start) * static_cast<int>(1 + kInteractiveTurns);
    }

    void update_claim() {
        if (std::ranges::none_of(scheduler_->running(), is_interactive))
            claim_.reset();
        else if (!claim_)
            claim_.emplace(threads_);
    }

    /// A caller hears of an end only after the blocks are free and the metrics say so.
    void retire() {
        const auto outcomes = scheduler_->retire();
        const std::lock_guard lock(mutex_);
        measure_cache();
        for (const auto& [request, status] : outcomes) request->finish(status);
        is_busy_ = !scheduler_->empty();
    }

    void count(std::span<const Grant> grants) {
        const std::lock_guard lock(mutex_);
        ++metrics_.steps;
        metrics_.scheduled_requests = grants.size();
        metrics_.recycled_requests = scheduler_->preemptions();
        for (const Grant& grant : grants) metrics_.computed_tokens += grant.units;
        measure_cache();
    }

    void measure_cache() {
        metrics_.used_blocks = scheduler_->executor->used_blocks();
        if (blocks_)
            metrics_.cache_usage = 100 * static_cast<double>(metrics_.used_blocks) / static_cast<double>(blocks_);
        metrics_.max_cache_usage = std::max(metrics_.max_cache_usage, metrics_.cache_usage);
    }

    std::vector<std::unique_ptr<Task>> take_inbox() {
        const std::lock_guard lock(mutex_);
        is_busy_ |= !inbox_.empty();
        may_yield_ = true;
        return std::exchange(inbox_, {});
    }

    void rest() {
        const std::lock_guard stepping(step_mutex_);
        scheduler_->executor->rest();
        Scratch::release_all();
    }

    bool wait_for_work(bool computed) {
        std::unique_lock lock(mutex_);
        // Bulk work that is held back looks again soon, since the claim may be another engine's.
        if (!computed) has_work_.wait_for(lock, std::chrono::milliseconds(5), [this] { return !inbox_.empty(); });
        const auto has_work = [this] { return closed_ || is_busy_ || !inbox_.empty(); };
        if (!has_work_.wait_for(lock, kTimeToRest, has_work)) {
            lock.unlock();
            rest();
            lock.lock();
        }
        has_work_.wait(lock, has_work);
        return !closed_;
    }

    /// Held for a whole step. It guards the scheduler and its tasks.
    std::mutex step_mutex_;
    std::optional<Scheduler> scheduler_;
    const std::size_t blocks_;
    const std::optional<std::size_t> threads_;
    std::optional<Claim> claim_;
    Clock::time_point bulk_resumes_;

    /// Held briefly, so that no caller waits for a step.
    mutable std::mutex mutex_;
    std::condition_variable has_work_;
    std::vector<std::unique_ptr<Task>> inbox_;
    RequestGroup requests_;
    bool is_busy_ = false;
    PipelineMetrics metrics_;
    std::atomic<bool> closed_ = false, may_yield_ = true;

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

Engine::Engine(std::unique_ptr<Executor> executor, StepLimits limits)
    : loop_(std::make_shared<Loop>(std::move(executor), limits)) {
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
    loop_->step(false);
}

bool Engine::has_requests() const {
    return loop().has_requests();
}

void Engine::add(std::unique_ptr<Task> task) {
    loop().add(std::move(task));
}

void Engine::close() {
    if (home_.is_here()) loop_->close();
}

void Engine::require_open() const {
    loop().require_open();
}

PipelineMetrics Engine::metrics() const {
    return loop().metrics();
}

void Engine::check_invariants() const {
    loop().check_invariants();
}

}  // namespace vinostream
