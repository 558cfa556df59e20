#pragma once

#include <stop_token>

#include "engine/engine.hpp"
#include "platform/async.hpp"
#include "stream/handle.hpp"

namespace vinostream {

/// A tensor whose shape its network knows.
using Floats = std::vector<float>;

/// A network of one input and one output, without state.
class NetworkModel {
public:
    virtual ~NetworkModel() = default;
    /// How many inputs it computes side by side. None changes another's result.
    virtual std::size_t lanes() const = 0;
    /// As `Executor::rest`.
    virtual void rest() {}
    virtual std::vector<Floats> infer(std::span<const Floats* const> inputs) = 0;
};

/// Runs a small network on an engine, so that its requests batch, stop and take turns as all others do.
class Network {
public:
    /// `threads` are those that the model runs on, if not all.
    explicit Network(std::unique_ptr<NetworkModel> model, std::optional<std::size_t> threads = {});

    /// Their items are the outputs, in the order of the inputs. An input takes up `unit_cost` lanes.
    std::shared_ptr<Channel<Floats>> start(std::vector<Floats> inputs, Priority priority, std::size_t unit_cost = 1);
    Handle<Floats> submit(std::vector<Floats> inputs, Priority priority, std::function<void()> on_end = {});
    /// The same for a coroutine.
    Async<std::vector<Floats>> run(std::vector<Floats> inputs, Priority priority, std::stop_token stop);
    PipelineMetrics metrics() const { return engine_.metrics(); }
    void close() { engine_.close(); }

private:
    const std::size_t lanes_;
    Engine engine_;
};

}  // namespace vinostream
