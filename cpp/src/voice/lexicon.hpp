#pragma once

#include <map>

#include "voice/rewriting.hpp"

namespace vinostream {

/// A user's own pronunciations of words, or of several words in a row.
class Lexicon {
public:
    Lexicon() = default;
    /// Each is a respelling, or phonemes between slashes. Throws `std::invalid_argument`.
    explicit Lexicon(const std::map<std::string, std::string>& pronunciations);

    /// The longest entry wins. One in capitals matches only capitals, so that "US" leaves "us" alone.
    void apply(PhraseText& text) const;

private:
    std::map<std::u32string, std::string> entries_;
    std::size_t longest_ = 0;
};

/// For the Latin, Greek and Cyrillic alphabets, in Unicode's form D.
char32_t small_letter(char32_t code);

}  // namespace vinostream
