#pragma once

#include <utility>

#include "engine/engine.hpp"
#include "stream/handle.hpp"

// A task that makes no tokens, and all that it takes to run one.

namespace vinostream::testing {

/// Counts from 0, one number for each unit of work.
struct Count : Task {
    Count(const std::shared_ptr<Channel<int>>& channel, int end, Priority priority)
        : Task(channel, priority), channel(*channel), end(end) {}

    std::size_t demand() const override { return end - next; }
    void advance(std::size_t) override { channel.publish(std::exchange(computed, {})); }
    std::optional<RequestStatus> outcome() const override {
        return next == end ? std::optional(RequestStatus::COMPLETED) : std::nullopt;
    }

    Channel<int>& channel;
    int next = 0, end;
    std::vector<int> computed;
};

struct Counter : Executor {
    std::function<void(std::span<const Grant>)> on_step;

    void run(std::span<const Grant> grants) override {
        if (on_step) on_step(grants);
        for (const auto& [task, units] : grants)
            for (Count& count = static_cast<Count&>(*task); count.computed.size() < units;)
                count.computed.push_back(count.next++);
    }
};

inline Handle<int> count_to(Engine& engine, int end, Priority priority = Priority::interactive) {
    const auto channel = std::make_shared<Channel<int>>();
    engine.add(std::make_unique<Count>(channel, end, priority));
    return Handle<int>(channel);
}

}  // namespace vinostream::testing
