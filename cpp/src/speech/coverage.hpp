#pragma once

#include "speech/clip.hpp"
#include "speech/hypothesis.hpp"

// Holds words and speech against each other: no word stands where there is no speech, and no speech goes without a word
// unnoticed. Both functions leave the first `fixed` words, which have gone out, as they are.
namespace vinostream {

/// Words in clear speech stand on the VAD's word. Those in a doubtful segment need the model's as well, as all
/// do in a `retry`, where it has passed over the speech once. Outside the segments the model must be sure: of a
/// word at the edge of clear speech, or of a phrase in faint speech. `threshold` is the VAD's.
///
/// It gives the whole phrases that it dropped from what may be speech, since the model may only have misheard those.
std::vector<Omission> drop_hallucinations(std::vector<TimedWord>& words, std::size_t fixed, const Clip& clip,
                                          double threshold, bool retry = false);

/// Clear speech that no word covers.
struct Gap {
    FrameRange speech;
    /// With its margins, as far as the words around it leave room.
    FrameRange frames;
    /// The index of the word after it.
    std::size_t next;
};

/// Those with at least `seconds` of speech.
std::vector<Gap> find_gaps(std::span<const TimedWord> words, std::size_t fixed, const Clip& clip, double seconds);

/// Puts the words that were `found` in a gap before word `next`. One that is there already, squeezed in beside the gap,
/// only moves.
void fill_gap(std::vector<TimedWord>& words, std::size_t next, std::span<const TimedWord> found);

}  // namespace vinostream
