#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "speech/recognizer.hpp"

namespace vinostream {

/// Those of parakeet-tdt-0.6b-v3.
inline constexpr std::array<std::string_view, 25> kParakeetLanguages = {
    "bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it",
    "lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"};

/// The first option of `config` that only Whisper can honour, as a message would name it.
std::optional<std::string> whisper_only_option(const WhisperGenerationConfig& config);

}  // namespace vinostream
