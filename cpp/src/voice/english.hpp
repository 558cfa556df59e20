#pragma once

#include "voice/phraser.hpp"

namespace vinostream {

/// Whether a speaker could draw breath before this word, after so many without a comma.
bool may_break_before(std::string_view word, std::size_t words_before);

/// Rewrites what espeak-ng would read sign by sign: "$3.50" would be "dollar three point five zero".
void spell_out_symbols(Phrase& phrase);

}  // namespace vinostream
