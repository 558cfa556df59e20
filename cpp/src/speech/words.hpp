#pragma once

#include <span>
#include <string>
#include <vector>

#include "speech/speaker_tracker.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// 0 if there are none.
float mean(std::span<const float> log_probs);

/// The decoding that a word came from.
struct Origin {
    /// Its code, or empty if it is not known.
    std::string language;
    float language_probability = 0;
    float no_speech_prob = 0;
    double temperature = 0;
    std::string model = {};
    /// Whether its times are those at which a transducer wrote it, which trail the sound.
    bool is_late = false;
};

/// A word with the tokens that spell it, which are whole characters.
struct TimedWord {
    std::string text;
    std::vector<Token> tokens;
    std::vector<float> log_probs;
    /// The tokens from the first to the last that is not punctuation.
    std::size_t first_letter = 0, end_of_letters = 0;
    /// Seconds of the recording.
    double start = 0, end = 0;
    Origin origin;
    /// Where speakers are told apart: which of its window's runs it is in, and then who says it.
    std::size_t run = 0;
    Speaker speaker = {};

    double middle() const { return (start + end) / 2; }
    /// The geometric mean of its tokens', without the punctuation.
    float probability() const;
};

/// Splits at spaces, and between characters in scripts that have none. Punctuation stays with its word.
std::vector<TimedWord> split_words(const Tokenizer& tokenizer, std::span<const Token> tokens,
                                   std::span<const float> log_probs);

/// The same for a text, which is valid UTF-8. Each word keeps the white space before it, and a line begins with a word.
std::vector<std::string> split_text(std::string_view text);

/// A word's runs of letters, in lower case and without accents, so that two spellings can be compared. Each digit, also
/// one that is spelled out in English, and each character of a script without spaces is a part by itself.
std::vector<std::u32string> comparable_parts(std::string_view word);
/// Whether a part is one of those.
bool is_syllable(std::u32string_view part);

/// Several digits are written as one word, but may be said as many, with pauses between them.
bool is_number(const TimedWord& word);

/// Whether two words are the same but for punctuation and the case of ASCII letters.
bool same_word(const TimedWord& a, const TimedWord& b);

}  // namespace vinostream
