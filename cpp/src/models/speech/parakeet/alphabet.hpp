#pragma once

#include <span>
#include <string>
#include <vector>

#include "vinostream/tokenizer.hpp"

// Parakeet cannot be told a language. What holds it to one is the choice of letters.
namespace vinostream::parakeet {

/// The codes of those that parakeet-tdt-0.6b-v3 was trained on.
std::vector<std::string> trained_languages();
/// Those of them that its vocabulary can spell: all but Greek, whose final sigma it lacks.
std::vector<std::string> spelled_languages();

/// For each token, what its letters add to its logit in speech that is in one of `languages`. Greek and Cyrillic are
/// ruled out in a language that has neither. Foreign Latin letters are only made unlikely, because names have them.
/// Empty if a language is unknown, or none is given.
std::vector<float> letter_biases(const Tokenizer& tokenizer, std::span<const std::string> languages);

/// The model writes "<unk>" for the letters that its vocabulary lacks. This is the token of the letter that stands in
/// for them in the script of `text`: е for ё, and σ for ς.
std::optional<Token> spare_letter(const Tokenizer& tokenizer, std::string_view text);

}  // namespace vinostream::parakeet
