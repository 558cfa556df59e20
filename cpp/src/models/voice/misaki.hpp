#pragma once

#include <string>

namespace vinostream {

/// The phonemes that Kokoro was trained on, as its makers' library misaki writes them: IPA with one letter for each
/// diphthong and affricate, and for English the habits of that library's dictionary.
struct Misaki {
    enum class Accent { american, british, foreign };
    /// What espeak-ng should put between the letters of one phoneme.
    static constexpr char kTie = '^';

    static std::u32string from_espeak(const std::string& tied, Accent accent);
    /// For a user's own phonemes. Only their notation changes.
    static std::u32string from_ipa(const std::string& ipa, Accent accent);
};

}  // namespace vinostream
