#pragma once

#include <span>
#include <vector>

#include "speech/words.hpp"

namespace vinostream {

/// Divides words into sentences of one language, and long sentences into phrases. It gives the number of words in each.
std::vector<std::size_t> sentence_lengths(std::span<const TimedWord> words);

}  // namespace vinostream
