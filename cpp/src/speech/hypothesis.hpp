#pragma once

#include <span>
#include <string>
#include <vector>

#include "speech/words.hpp"
#include "vinostream/transcript.hpp"

namespace vinostream {

/// What was said in one window.
struct Hypothesis {
    std::vector<TimedWord> words;
    std::string language;
    float language_probability = 0;
    float no_speech_prob = 0;
    double temperature = 0;
    /// Whether `max_new_tokens` cut it short.
    bool capped = false;
};

std::vector<Token> tokens_of(std::span<const TimedWord> words);
std::vector<float> log_probs_of(std::span<const TimedWord> words);

/// Makes `words` follow `last`, which was decoded from other audio that may overlap theirs: drops the words that it
/// has covered and starts the rest after it.
void continue_after(const TimedWord& last, std::vector<TimedWord>& words);

/// The segment of some of a hypothesis's words.
Segment make_segment(const Hypothesis& hypothesis, std::span<const TimedWord> words, bool with_words);

/// Divides words into sentences, and long sentences into phrases. It gives the number of words in each.
std::vector<std::size_t> sentence_lengths(std::span<const TimedWord> words);

}  // namespace vinostream
