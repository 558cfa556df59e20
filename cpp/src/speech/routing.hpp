#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "speech/recognizer.hpp"
#include "vinostream/asr_models.hpp"

namespace vinostream {

/// Those of parakeet-tdt-0.6b-v3.
inline constexpr std::array<std::string_view, 25> kParakeetLanguages = {
    "bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it",
    "lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"};

/// The first option of `config` that only Whisper can honour, as a message would name it.
std::optional<std::string> whisper_only_option(const WhisperGenerationConfig& config);

/// The recogniser must write in the tokens of `spelling`, if that is given.
using RecognizerLoader = std::function<std::unique_ptr<Recognizer>(const std::filesystem::path& folder,
                                                                   const std::optional<Tokenizer>& spelling)>;

/// A recogniser that gives each clip to Parakeet or Whisper. It has the detector's languages and tokens, and only the
/// detector is loaded at once.
std::unique_ptr<Recognizer> make_router(ASRModelProvider provider, RecognizerLoader loader);

}  // namespace vinostream
