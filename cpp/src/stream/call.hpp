#pragma once

#include <algorithm>
#include <set>
#include <stdexcept>

#include "stream/delivery.hpp"

namespace vinostream {

/// One call of `generate`.
template <class RequestHandleT, class Streamer>
struct BasicCall {
    using Handle = RequestHandleT;

    std::size_t inputs;
    /// Checks an input, and gives the function that queues it. Nothing is queued until every input has been checked.
    std::function<std::function<Handle()>(std::size_t input)> prepare;
    /// One for each input, or none at all. Each is ended once, whatever happens.
    std::vector<Streamer> streamers;
    /// Otherwise the first exception cancels the rest and is thrown.
    bool return_exceptions = false;
    /// Drives an engine that has no thread.
    std::function<void()> step;
};

/// The results of a call that throws its exceptions.
template <class Result>
std::vector<Result> results_of(std::vector<Outcome<Result>> outcomes) {
    std::vector<Result> results;
    for (Outcome<Result>& outcome : outcomes) results.push_back(std::get<Result>(std::move(outcome)));
    return results;
}

/// Throws `std::invalid_argument` unless there are `inputs` of them, or none.
inline void require_one_each(const std::string& name, std::size_t given, std::size_t inputs) {
    if (given != 0 && given != inputs)
        throw std::invalid_argument(name + " must be one for each of the " + std::to_string(inputs) + " inputs, not " +
                                    std::to_string(given));
}

template <class Handle>
void throw_if_ignored(const Handle& handle) {
    if (handle.get_status() == GenerationStatus::IGNORED) handle.result();
}

/// Queues a call's inputs, carries each to its streamer by a `Carrier`, and waits for them all.
template <class Call, class Streamer, class Carrier>
class RunningCall {
public:
    using Handle = typename Call::Handle;
    using Result = decltype(std::declval<Handle>().result());

    RunningCall(const Call& call, std::vector<std::shared_ptr<Streamer>> streamers)
        : call_(call),
          streamers_(std::move(streamers)),
          outcomes_(call.inputs),
          handles_(call.inputs),
          deliveries_(call.inputs) {
        unstarted_.insert(streamers_.begin(), streamers_.end());
    }

    /// Whatever is still running has been given up.
    ~RunningCall() {
        const Interruptible uninterrupted(nullptr);
        for (const auto& delivery : deliveries_)
            if (delivery) delivery->thread.cancel();
        requests_->cancel();
        end_unstarted();
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
        for (std::size_t i = 0; i < deliveries_.size(); ++i)
            if (deliveries_[i] && streamers_[i]->may_outlive_call() &&
                !deliveries_[i]->thread.wait(deadline - std::chrono::steady_clock::now()))
                deliveries_[i]->thread.abandon();
    }

    std::vector<Outcome<Result>> run() {
        require_one_each("streamer", streamers_.size(), call_.inputs);
        if (unstarted_.size() - unstarted_.count(nullptr) + std::ranges::count(streamers_, nullptr) < streamers_.size())
            throw std::invalid_argument("one streamer cannot serve several inputs");
        streamers_.resize(call_.inputs);

        std::vector<std::function<Handle()>> submit(call_.inputs);
        for_each_sound([&](std::size_t i) { submit[i] = call_.prepare(i); });
        for_each_sound([&](std::size_t i) {
            requests_->add(handles_[i].emplace(submit[i]()).channel());
            throw_if_ignored(*handles_[i]);
        });
        const auto cancel_all = [requests = call_.return_exceptions ? nullptr : requests_] {
            if (requests) requests->cancel();
        };
        for_each_sound([&](std::size_t i) {
            if (!streamers_[i]) return;
            deliveries_[i] = std::make_unique<Carrier>(*handles_[i], streamers_[i], cancel_all);
            unstarted_.erase(streamers_[i]);
        });
        end_unstarted();

        // Waiting stands apart, since an interruption is no input's failure.
        for (std::size_t i = 0; i < call_.inputs; ++i) {
            if (!handles_[i]) continue;
            for (; call_.step && !handles_[i]->is_finished(); Interruptible::check()) call_.step();
            deliveries_[i] ? deliveries_[i]->thread.wait({}) : handles_[i]->wait();
            attempt(i, [&](std::size_t) {
                outcomes_[i] = deliveries_[i] ? deliveries_[i]->result() : handles_[i]->result();
                deliveries_[i].reset();
            });
        }
        return std::move(outcomes_);
    }

private:
    void attempt(std::size_t input, const std::function<void(std::size_t)>& work) {
        try {
            work(input);
        } catch (const std::exception&) {
            if (!call_.return_exceptions) throw;
            outcomes_[input] = std::current_exception();
            handles_[input].reset();
        }
    }

    void for_each_sound(const std::function<void(std::size_t)>& work) {
        for (std::size_t i = 0; i < call_.inputs; ++i)
            if (std::holds_alternative<Result>(outcomes_[i])) attempt(i, work);
    }

    void end_unstarted() {
        for (const auto& streamer : std::exchange(unstarted_, {})) {
            try {
                if (streamer) streamer->end();
            } catch (...) {  // the first error is the one to report
            }
        }
    }

    const Call& call_;
    const std::shared_ptr<RequestGroup> requests_ = std::make_shared<RequestGroup>();
    std::vector<std::shared_ptr<Streamer>> streamers_;
    std::set<std::shared_ptr<Streamer>> unstarted_;
    std::vector<Outcome<Result>> outcomes_;
    std::vector<std::optional<Handle>> handles_;
    std::vector<std::unique_ptr<Carrier>> deliveries_;
};

}  // namespace vinostream
