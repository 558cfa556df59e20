#pragma once

#include <span>
#include <string>
#include <vector>

#include "speech/words.hpp"
#include "vinostream/transcript.hpp"

namespace vinostream {

/// Speech that got no text.
struct Omission {
    double start = 0, end = 0;
    std::string reason;

    /// As a warning, with `offset` added to its times.
    std::string message(double offset = 0) const;
};

/// What was said in one window.
struct Hypothesis {
    std::vector<TimedWord> words;
    std::vector<Omission> omissions;
    /// Whether `max_new_tokens` cut it short.
    bool capped = false;
    /// How many tokens the model read before the text.
    std::size_t prompt_tokens = 0;

    void append(const Hypothesis& next);
};

std::vector<Token> tokens_of(std::span<const TimedWord> words);
std::vector<float> log_probs_of(std::span<const TimedWord> words);

/// Makes `words` follow `last`, which was decoded from other audio that may overlap theirs: drops the words that it
/// has covered and starts the rest after it.
void continue_after(const TimedWord& last, std::vector<TimedWord>& words);

Segment make_segment(std::span<const TimedWord> words, bool with_words);

}  // namespace vinostream
