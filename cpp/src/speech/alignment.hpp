#pragma once

#include "speech/clip.hpp"
#include "speech/words.hpp"

namespace vinostream {

/// When a model heard a token, in a clip's frames.
struct TokenTime {
    FrameRange frames;
    /// Where in them it listened most.
    std::size_t peak = 0;
};

/// Gives the words times that are in order, of positive length and inside `clip`. `times` has an entry for each of
/// their tokens. The model says which sound is a word's, and the VAD says where that sound starts and ends. A word that
/// was heard far from any speech stays there.
void time_words(std::span<TimedWord> words, std::span<const TokenTime> times, const Clip& clip);

}  // namespace vinostream
