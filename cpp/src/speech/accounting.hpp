#pragma once

#include "speech/guards.hpp"

namespace vinostream {

/// The language to decode a clip in. It is `usual`, if there is one, unless the clip is clearly in another.
std::optional<std::size_t> choose_language(const Recognizer& recognizer, const EncodedClip& encoded,
                                           const WhisperGenerationConfig& config, std::optional<std::size_t> usual);

/// Accounts for all the speech in a clip: every stretch of voice ends with words, or with an omission. What the first
/// decoding leaves uncovered, or what is in another language, is decoded again by itself. The sink gets every new
/// token, as early as the guards allow.
Async<Hypothesis> transcribe_clip(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options);

}  // namespace vinostream
