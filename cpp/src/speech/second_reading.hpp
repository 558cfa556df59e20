#pragma once

#include "speech/recognizer.hpp"

// A generative model tidies spontaneous talk: it leaves out restarts, interjections and words that it is unsure of.
// Told to expect such talk it keeps more of them, and errs in other places. So two readings together are better than
// either.

namespace vinostream {

/// Whether these words are unsure or in short turns, as those of a conversation are.
bool sounds_like_talk(std::span<const TimedWord> words);

/// Whether the clip is long, in English and not live, and its options leave the style of the text to us.
bool may_read_again(const Recognizer& recognizer, const EncodedClip& encoded, const DecodeOptions& options);

/// Decodes the clip again as spontaneous talk, and gives the two readings merged.
Async<std::vector<TimedWord>> read_again(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options,
                                         std::vector<TimedWord> first);

/// Between the words that both have at about the same time, takes the reading with more words that are likely to be
/// right. The words keep their times, which may then overlap.
std::vector<TimedWord> merge_readings(std::span<const TimedWord> first, std::span<const TimedWord> second);

}  // namespace vinostream
