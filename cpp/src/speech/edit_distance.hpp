#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace vinostream {

/// A word or a letter, by a number that equal ones share.
struct Symbol {
    std::size_t id;
    /// Whether a sentence begins with it. Of two places for a gap that are otherwise as good, that is the better.
    bool opens = false;
};

/// The places of one symbol in two sequences.
struct Match {
    std::size_t first, second;
};

/// The most symbols that two sequences share in order, with the fewest gaps between them. Long sequences are first cut
/// where they plainly agree, so time and memory grow with their lengths, and not with the product of those.
std::vector<Match> match_sequences(std::span<const Symbol> first, std::span<const Symbol> second);

}  // namespace vinostream
