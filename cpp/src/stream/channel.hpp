#pragma once

#include <deque>
#include <span>
#include <utility>

#include "stream/request_state.hpp"

namespace vinostream {

/// How a consumer ended a request, and how many items it had been given by then.
struct Cut {
    GenerationStatus status;
    std::size_t delivered;
};

template <class Item>
struct Settled {
    std::vector<Item> items;
    GenerationStatus status;
    PerfMetrics perf_metrics;
};

/// Carries what a request makes from its maker, which never waits, to a handle, a stream or a streamer.
template <class Item>
class Channel : public RequestState {
public:
    /// Adds the items of one step. The metrics count `count` of them, by default all.
    void publish(std::vector<Item> step, std::optional<std::size_t> count = {}) {
        auto guard = lock();
        if (has_ended()) return;
        steps_.push_back(std::move(step));
        announce(std::move(guard), count.value_or(steps_.back().size()));
    }

    /// The items since the last `read`.
    std::vector<Item> read() {
        const auto guard = lock();
        return items_from(std::exchange(read_, steps_.size()));
    }

    /// Tells of every step from the first, and then of the end, as `listen` does. Reading has no effect on it.
    void subscribe(std::function<void(std::span<const Item>)> on_step, std::function<void()> on_end) {
        listen([=, this, heard = std::size_t{0}](bool ended) mutable {
            while (heard < steps_.size()) on_step(steps_[heard++]);
            if (ended) on_end();
            return true;
        });
    }

    /// Every result is made here. The maker runs ahead, so a consumer's `cut` stands however the maker has fared.
    /// Without one, the request must have ended, and this throws if it was refused or failed.
    Settled<Item> settle(std::optional<Cut> cut = {}) {
        const auto guard = lock();
        if (!cut && error_) std::rethrow_exception(error_);
        Settled<Item> settled{items_from(0), cut ? cut->status : status(), metrics_};
        while (cut && settled.items.size() > cut->delivered) settled.items.pop_back();
        return settled;
    }

protected:
    bool has_unread() const override {
        for (std::size_t step = read_; step < steps_.size(); ++step)
            if (!steps_[step].empty()) return true;
        return false;
    }

    std::vector<Item> items_from(std::size_t step) const {
        std::vector<Item> items;
        for (; step < steps_.size(); ++step) items.insert(items.end(), steps_[step].begin(), steps_[step].end());
        return items;
    }

    std::deque<std::vector<Item>> steps_;
    std::size_t read_ = 0;
};

}  // namespace vinostream
