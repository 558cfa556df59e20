#pragma once

#include <optional>
#include <stop_token>

#include "platform/async.hpp"
#include "speech/clip.hpp"
#include "vinostream/live_transcriber.hpp"

namespace vinostream {

/// Where a live turn stands, by the VAD alone. Times are seconds of the stream.
struct Turn {
    enum class State {
        /// No speech has begun.
        silent,
        speaking,
        /// The speech has stopped, for less than the `short_pause` or without one.
        hesitating,
        /// For a `short_pause`.
        paused,
        /// For as long as ends it.
        ended,
    };

    State state = State::silent;
    /// Of its speech.
    double start = 0, end = 0;
    /// Whether any of that is clear. A noise that passes the VAD is no turn until it has words.
    bool clear = false;
};

/// Hears whether a speaker has finished. Any thread may use it.
class TurnModel {
public:
    /// It hears no more than these.
    static constexpr std::size_t kFrames = 800;

    virtual ~TurnModel() = default;
    /// Of a turn's samples, as far as the start of a pause.
    virtual float probability(std::span<const float> samples) = 0;
};

/// Decides when a turn ends. Each pause is weighed once, by the sound before it and by the words.
class Endpointer {
public:
    /// So much of a pause is heard before it is weighed.
    static constexpr double kHeardPause = 0.2;

    /// Without a model it is a timer.
    Endpointer(LiveOptions options, std::shared_ptr<TurnModel> model)
        : options_(std::move(options)), model_(std::move(model)) {}

    /// The turn in `buffer`, which holds no earlier one.
    Turn find_turn(const Clip& buffer) const;
    /// Whether `weigh` may yet make the turn last longer.
    bool must_weigh(const Turn& turn) const { return model_ && turn.end != weighed_end_; }
    Async<> weigh(Turn turn, const Clip& buffer, std::string text, std::stop_token stop);

private:
    const LiveOptions options_;
    const std::shared_ptr<TurnModel> model_;
    /// Where the pause begins that was weighed last.
    double weighed_end_ = -1;
    bool is_finished_ = true;
};

}  // namespace vinostream
