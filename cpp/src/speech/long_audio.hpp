#pragma once

#include <memory>

#include "models/speech/whisper/recognizer.hpp"
#include "speech/transcription.hpp"
#include "vinostream/audio.hpp"

namespace vinostream {

/// How soon the caller wants text.
enum class Pace {
    /// Only the end counts, so windows batch from the start.
    kWhole,
    /// The first window is decoded before any other is encoded.
    kWindows,
    /// As `kWindows`, and a recording that fits one window comes token by token.
    kTokens,
};

/// Queues a recording. It is cut into windows, of which a few are in the engine at a time, each with its own guards.
std::shared_ptr<Transcription> start_transcription(const std::shared_ptr<Recognizer>& recognizer,
                                                   std::shared_ptr<AudioSource> source,
                                                   const WhisperGenerationConfig& config, Pace pace);

}  // namespace vinostream
