#pragma once

#include <deque>

#include "speech/clip.hpp"

namespace vinostream {

/// Keeps the loudest speaker, and silences the much quieter voices behind them.
///
/// It knows voices only by their level, so it errs towards listening: a quiet voice that stops and waits, or that
/// speaks after a long silence, may be the user's, and is heard from then on.
class Foreground {
public:
    /// For the frames of `clip` from `first` on, which are new. It may take back the speech of the half second before.
    void keep(Clip& clip, std::size_t first);

private:
    bool is_loud(const Frame& frame);
    void remember(float power);

    /// The power of a syllable, smoothed.
    float power_ = 0;
    /// Of the user's latest frames of speech, and the level that their louder ones have.
    std::deque<float> powers_;
    float level_ = 0;
    /// Counts of frames: since the last loud one, of speech among those, and since the last speech of anybody.
    std::size_t since_loud_ = SIZE_MAX / 2, quiet_speech_ = 0, silence_ = 0;
    bool has_background_ = false;
    /// The frames that were silenced last, as they were. A word begins more quietly than it goes on.
    std::deque<std::pair<Frame, std::vector<float>>> silenced_;
};

}  // namespace vinostream
