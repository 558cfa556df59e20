#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipelines/whisper/words.hpp"
#include "vinostream/transcript.hpp"

namespace vinostream {

/// What was said in one window.
struct Passage {
    std::vector<SpokenWord> words;
    std::string language;
    float language_probability = 0;
    float no_speech_prob = 0;
    double temperature = 0;
    /// Whether `max_new_tokens` cut it short.
    bool capped = false;
};

std::vector<Token> tokens_of(std::span<const SpokenWord> words);
std::vector<float> log_probs_of(std::span<const SpokenWord> words);

/// Makes `words` follow `last`, which was decoded from other audio that may overlap theirs: drops the words that it
/// has covered and starts the rest after it.
void continue_after(const SpokenWord& last, std::vector<SpokenWord>& words);

/// The segment of some of a passage's words.
Segment make_segment(const Passage& passage, std::span<const SpokenWord> words, bool with_words);

/// Divides words into sentences, and long sentences into phrases. It gives the number of words in each.
std::vector<std::size_t> sentence_lengths(std::span<const SpokenWord> words);

}  // namespace vinostream
