#pragma once

#include <filesystem>

#include "models/speech/speech_model.hpp"
#include "speech/recognizer.hpp"
#include "vinostream/scheduler_config.hpp"

namespace vinostream {

/// Whisper behind the recogniser's interface. `folder` has its tokenizer and its configs.
std::unique_ptr<Recognizer> make_whisper_recognizer(const std::shared_ptr<SpeechModel>& model,
                                                    const std::filesystem::path& folder, const SchedulerConfig& config);

}  // namespace vinostream
