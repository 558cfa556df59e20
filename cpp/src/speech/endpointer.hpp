#pragma once

#include <optional>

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
        /// For an `end_of_turn_pause`.
        ended,
    };

    State state = State::silent;
    /// Of its speech.
    double start = 0, end = 0;
    /// Whether any of that is clear. A noise that passes the VAD is no turn until it has words.
    bool clear = false;
};

/// Endpointing: the turn in `buffer`, which holds no earlier one.
Turn find_turn(const Clip& buffer, const LiveOptions& options);

}  // namespace vinostream
