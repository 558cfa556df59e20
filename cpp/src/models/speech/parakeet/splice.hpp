#pragma once

#include <span>
#include <vector>

#include "models/speech/parakeet/search.hpp"

namespace vinostream::parakeet {

/// Makes what was `heard` start with exactly the tokens of `prefix`, which were heard in the same audio before. A
/// transducer that is forced through a text loses its place in the audio, so it decodes freely, and the prefix replaces
/// the start that is nearest to it by edit distance. It takes that start's times, and log-probabilities of 0. The model
/// may pass over words that it heard before, so that start must end near the frame `prefix_end`.
std::vector<Emission> splice(const Tokenizer& tokenizer, std::span<const Token> prefix, std::size_t prefix_end,
                             std::span<const Emission> heard);

}  // namespace vinostream::parakeet
