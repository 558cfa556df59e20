#pragma once

#include "speech/hypothesis.hpp"

// Whisper tidies spontaneous talk: it leaves out restarts, interjections and words that it is unsure of.
// Told to expect such talk it keeps more of them, and errs in other places. So two readings together are better than
// either.

namespace vinostream {

inline constexpr const char* kSpontaneousTalk =
    "Um, so, yeah, I- I mean, it's, uh, it's like, you know. Okay. Mm-hmm. Right, right.";

/// Whether these words are unsure or in short turns, as those of a conversation are.
bool sounds_like_talk(std::span<const TimedWord> words);

/// Between the words that both have at about the same time, takes the reading with more words that are likely to be
/// right. The words keep their times, which may then overlap.
std::vector<TimedWord> merge_readings(std::span<const TimedWord> first, std::span<const TimedWord> second);

}  // namespace vinostream
