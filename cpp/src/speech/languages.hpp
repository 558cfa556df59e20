#pragma once

#include <span>
#include <string>
#include <string_view>

namespace vinostream {

struct LanguageName {
    std::string_view code;
    std::string_view name;
};

/// Every language that some Whisper knows, each once.
std::span<const LanguageName> whisper_languages();

/// The code for "de", "German", "de-CH" or "<|de|>", in any case. Throws `std::invalid_argument` if there is none.
std::string language_code(std::string_view language);

}  // namespace vinostream
