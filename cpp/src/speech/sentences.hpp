#pragma once

#include <span>
#include <vector>

#include "speech/words.hpp"

namespace vinostream {

bool ends_sentence(const TimedWord& word, const TimedWord& next);

/// Divides words into sentences of one language and one speaker, and long sentences into phrases. It gives the number
/// of words in each.
std::vector<std::size_t> sentence_lengths(std::span<const TimedWord> words);

}  // namespace vinostream
