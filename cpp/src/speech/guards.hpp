#pragma once

#include "speech/hypothesis.hpp"
#include "speech/recognizer.hpp"

namespace vinostream {

/// Speech usually gives its language more than this probability. Music and noise were not seen to.
inline constexpr float kSureOfLanguage = 0.8F;

/// Whether the model leans towards there being no speech.
bool doubts_speech(const Detection& detection, const WhisperGenerationConfig& config);

/// A prompt is `initial_prompt` or `hotwords`.
bool has_prompt(const WhisperGenerationConfig& config);
WhisperGenerationConfig without_prompt(WhisperGenerationConfig config);

struct Guarded {
    Hypothesis hypothesis;
    /// How many of its tokens the caller has: those of the prefix, and those that went to the sink.
    std::size_t sent = 0;
    /// With no words, whether the model is sure that there is no speech.
    bool silent = false;
};

/// Decodes a clip until it passes the guards: no text without speech or without the time to say it, no loop, and no low
/// log-probability that a retry can better. The sink gets tokens only where no guard can take them back. The
/// temperature is the config's. A `suspect` clip is one that the model has passed over once.
Async<Guarded> decode_guarded(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options, bool suspect);

}  // namespace vinostream
