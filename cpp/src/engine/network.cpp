#include "engine/network.hpp"

#include "platform/event_loop.hpp"

namespace vinostream {
namespace {

/// Each input is a unit.
class Inference final : public Task {
public:
    Inference(const std::shared_ptr<Channel<Floats>>& channel, Priority priority, std::vector<Floats> inputs,
              std::size_t unit_cost)
        : Task(channel, priority), channel_(*channel), inputs_(std::move(inputs)), unit_cost_(unit_cost) {}

    std::size_t demand() const override { return inputs_.size() - done_; }
    std::size_t unit_cost() const override { return unit_cost_; }
    std::span<const Floats> next(std::size_t count) const { return std::span(inputs_).subspan(done_, count); }
    void advance(std::size_t units) override {
        done_ += units;
        channel_.publish(std::exchange(outputs, {}));
    }
    std::optional<RequestStatus> outcome() const override {
        return demand() == 0 ? std::optional(RequestStatus::COMPLETED) : std::nullopt;
    }

    std::vector<Floats> outputs;

private:
    Channel<Floats>& channel_;
    const std::vector<Floats> inputs_;
    const std::size_t unit_cost_;
    std::size_t done_ = 0;
};

class NetworkExecutor final : public Executor {
public:
    explicit NetworkExecutor(std::unique_ptr<NetworkModel> model) : model_(std::move(model)) {}

    void run(std::span<const Grant> grants) override {
        std::vector<const Floats*> inputs;
        for (const Grant& grant : grants)
            for (const Floats& input : static_cast<Inference*>(grant.task)->next(grant.units)) inputs.push_back(&input);
        std::vector<Floats> outputs = model_->infer(inputs);
        auto output = outputs.begin();
        for (const Grant& grant : grants)
            for (std::size_t i = 0; i < grant.units; ++i)
                static_cast<Inference*>(grant.task)->outputs.push_back(std::move(*output++));
    }
    void rest() override { model_->rest(); }

private:
    const std::unique_ptr<NetworkModel> model_;
};

}  // namespace

Network::Network(std::unique_ptr<NetworkModel> model, std::optional<std::size_t> threads)
    : lanes_(model->lanes()),
      engine_(std::make_unique<NetworkExecutor>(std::move(model)), {lanes_, 4 * lanes_, 0, threads}) {
    engine_.start();
}

std::shared_ptr<Channel<Floats>> Network::start(std::vector<Floats> inputs, Priority priority, std::size_t unit_cost) {
    auto channel = std::make_shared<Channel<Floats>>();
    engine_.add(std::make_unique<Inference>(channel, priority, std::move(inputs), unit_cost));
    return channel;
}

Handle<Floats> Network::submit(std::vector<Floats> inputs, Priority priority, std::function<void()> on_end) {
    const auto channel = start(std::move(inputs), priority);
    if (on_end) channel->subscribe([](std::span<const Floats>) {}, std::move(on_end));
    return Handle<Floats>(channel);
}

Async<std::vector<Floats>> Network::run(std::vector<Floats> inputs, Priority priority, std::stop_token stop) {
    if (inputs.empty()) co_return std::vector<Floats>();
    if (stop.stop_requested()) throw Interrupted{};
    const Event ended;
    const Handle<Floats> handle = submit(std::move(inputs), priority, [ended] { ended.notify(); });
    while (!handle.is_finished()) co_await ended.wait(stop);
    if (handle.is_cancelled()) throw Interrupted{};
    co_return handle.result().items;
}

}  // namespace vinostream
