#pragma once

#include "speech/hypothesis.hpp"
#include "speech/recognizer.hpp"

namespace vinostream {

/// Speech usually gives its language more than this probability. Music and noise were not seen to.
inline constexpr float kSureOfLanguage = 0.8F;

/// Whether the model leans towards there being no speech.
bool doubts_speech(const Detection& detection, const WhisperGenerationConfig& config);

/// The language to decode a clip in. It is `usual`, if there is one, unless the clip is clearly in another.
std::optional<std::size_t> choose_language(const Recognizer& recognizer, const EncodedClip& encoded,
                                           const WhisperGenerationConfig& config, std::optional<std::size_t> usual);

/// Decodes a clip until it passes the guards: no text without speech, no loop, no low log-probability that a retry
/// can better, and no speech left without words. The sink gets every new token as early as the guards allow. The
/// temperature is the config's.
Async<Hypothesis> transcribe_clip(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options);

}  // namespace vinostream
