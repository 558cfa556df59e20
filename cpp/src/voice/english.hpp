#pragma once

#include "voice/rewriting.hpp"

namespace vinostream::english {

/// Compiles the rules, which the first phrase would otherwise wait for.
void prepare();

/// Rewrites times, dates, sums, units, addresses and the like in the words that a person would say.
void normalize(PhraseText& text);

/// Whether a speaker could draw breath before this word, after so many without a comma.
bool may_break_before(std::string_view word, std::size_t words_before);

/// Whether a full stop after these words may be that of an abbreviation. Only the next word can tell.
bool may_be_shortened(std::string_view last_words);
bool sentence_goes_on(std::string_view last_words, std::string_view next_word);

}  // namespace vinostream::english
