#pragma once

#include <span>
#include <string>
#include <string_view>

#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {

struct LanguageName {
    std::string_view code;
    std::string_view name;
};

/// Every language that some Whisper knows, each once.
std::span<const LanguageName> whisper_languages();

/// The code for "de", "German", "de-CH" or "<|de|>", in any case. Throws `std::invalid_argument` if there is none.
std::string language_code(std::string_view language);

/// The codes of `language` or `languages`, each once.
std::vector<std::string> named_languages(const ASRGenerationConfig& config);

}  // namespace vinostream
