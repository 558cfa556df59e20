#pragma once

#include <span>
#include <string>
#include <vector>

#include "speech/sound.hpp"

namespace vinostream {

/// What a script and speech are compared in: one of a word's `comparable_parts`.
struct Term {
    std::u32string letters;
    /// The index of its word.
    std::size_t word = 0;
    bool opens_sentence = false, opens_line = false;
    double start = 0, end = 0;
    /// Of a script's term: the heard one at whose time it stands or begins, and the share of its letters that agree.
    std::size_t heard = 0;
    float agreement = 0;
};

/// Where a script and the speech part ways. Either range of terms may be empty.
struct Discrepancy {
    std::size_t script_begin, script_end, heard_begin, heard_end;
};

/// Gives the terms of a script the times of those that were heard. The rest share the speech that lies between, and
/// what nobody says gets no time. The result has what is more than a model's usual mistakes.
std::vector<Discrepancy> place_terms(std::span<Term> script, std::span<const Term> heard, const Sound& sound);

}  // namespace vinostream
