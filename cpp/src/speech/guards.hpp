#pragma once

#include "models/speech/whisper/clip_decoder.hpp"
#include "speech/hypothesis.hpp"

namespace vinostream {

/// Speech usually gives its language more than this probability. Music and noise were not seen to.
inline constexpr float kSureOfLanguage = 0.8F;

/// What a clip's text must agree with, because someone has already been given it or will be.
struct Commitment {
    /// The text goes on from these tokens.
    Attempt before;
    /// If set, it gets every new token of the hypothesis, as early as the guards allow.
    TokenSink sink;
};

/// Whether the model leans towards there being no speech.
bool doubts_speech(const Detection& detection, const WhisperGenerationConfig& config);

/// The language to decode a clip in. It is `usual`, if there is one, unless the clip is clearly in another.
std::size_t choose_language(const ClipDecoder& decoder, const WhisperGenerationConfig& config,
                            std::optional<std::size_t> usual);

/// Decodes a clip until it passes the guards: no text without speech, no loop, no low log-probability that a retry
/// can better, and no speech left without words.
Hypothesis transcribe_clip(ClipDecoder& decoder, const WhisperGenerationConfig& config, std::size_t language,
                           const Commitment& commitment = {});

}  // namespace vinostream
