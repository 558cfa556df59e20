#pragma once

#include <span>

#include "speech/sound.hpp"
#include "speech/words.hpp"

namespace vinostream {

/// A transducer writes a word once it is sure of it, which may be a quarter of a second after it began. This moves each
/// start to where the word's letters begin to sound, by a hidden Markov model with two states for each letter. Viterbi
/// training fits the model to this very recording, so it needs no weights and no dictionary.
void sharpen_starts(std::span<TimedWord> words, const Sound& sound);

}  // namespace vinostream
