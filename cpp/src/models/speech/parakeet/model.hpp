#pragma once

#include <memory>
#include <optional>

#include "engine/task.hpp"
#include "media/log_mel.hpp"
#include "models/speech/parakeet/conformer.hpp"
#include "models/speech/parakeet/transducer.hpp"
#include "stream/channel.hpp"

namespace vinostream::parakeet {

/// Replaces an utterance's features with its frames, in one step. It publishes nothing.
class Encoding final : public Task {
public:
    Encoding(std::shared_ptr<RequestState> request, Priority priority, std::shared_ptr<Utterance> utterance,
             std::size_t step_frames)
        : Task(std::move(request), priority), utterance(std::move(utterance)), step_frames_(step_frames) {}

    std::size_t demand() const override { return done_ ? 0 : 1; }
    std::size_t unit_cost() const override { return utterance->new_frames(); }
    bool is_exclusive() const override { return utterance->new_frames() > step_frames_; }
    void advance(std::size_t) override { done_ = true; }
    std::optional<RequestStatus> outcome() const override {
        return done_ ? std::optional(RequestStatus::COMPLETED) : std::nullopt;
    }

    const std::shared_ptr<Utterance> utterance;

private:
    const std::size_t step_frames_;
    bool done_ = false;
};

/// Searches an encoded utterance for its tokens.
class Decoding final : public Task {
public:
    Decoding(const std::shared_ptr<Channel<Emission>>& channel, Priority priority,
             std::shared_ptr<const Utterance> utterance, GreedySearch search)
        : Task(channel, priority), search(std::move(search)), channel_(*channel), utterance_(std::move(utterance)) {}

    std::size_t demand() const override { return 1; }
    bool is_decoding() const override { return true; }
    void advance(std::size_t) override {
        if (search.done() && !search.emitted().empty()) channel_.publish(search.emitted());
    }
    std::optional<RequestStatus> outcome() const override {
        return search.done() ? std::optional(RequestStatus::COMPLETED) : std::nullopt;
    }

    GreedySearch search;

private:
    Channel<Emission>& channel_;
    const std::shared_ptr<const Utterance> utterance_;
};

/// From samples to what the encoder takes. Any thread may use it, and it outlives the model.
struct FrontEnd {
    Utterance operator()(std::span<const float> samples) const;

    NormalizedLogMel log_mel;
    /// How many frames of 10 ms make one of the encoder's.
    std::size_t factor;
};

/// A Parakeet checkpoint: the encoder, with a transducer or a CTC head. It computes the two kinds of task above.
class Model final : public Executor {
public:
    /// `config` is that of "parakeet_tdt", "parakeet_rnnt" or "parakeet_ctc".
    Model(const Json& config, std::shared_ptr<Backend> backend);

    const Topology& topology() const { return topology_; }
    const FrontEnd& front_end() const { return front_end_; }
    std::size_t step_frames() const { return encoder_.step_frames(); }
    const Description& describe() const { return description_; }

    /// A frame is the input of a transducer's joint network, or CTC's logits.
    void encode(std::span<Utterance* const> batch) { encoder_.encode(batch); }
    void run(std::span<const Grant> grants) override;

private:
    const std::shared_ptr<Backend> backend_;
    const Json config_;
    const Topology topology_;
    Conformer encoder_;
    const FrontEnd front_end_;
    std::optional<Transducer> transducer_;
    Description description_;
};

}  // namespace vinostream::parakeet
