#pragma once

#include <string>
#include <vector>

namespace vinostream {

struct WrittenWord {
    /// Its bytes in the input, with the marks that touch it.
    std::size_t begin, end;
    /// What the phonemizer gets.
    std::string spoken;
    /// One of ",;:.!?" if a clause ends with it, and otherwise 0.
    char pause = 0;
    /// The seconds of silence that set its paragraph or heading apart from the last. Only a phrase's first has any.
    double silence_before = 0;
};

/// The words that a voice takes at once.
using Phrase = std::vector<WrittenWord>;

/// A user's own phonemes stand among the spoken words, moved by this much into a plane for private use. No rule then
/// takes them for letters.
constexpr char32_t kGivenPhonemes = 0x100000;

}  // namespace vinostream
