#pragma once

#include "speech/clip.hpp"

// Parakeet was trained on whole utterances with some room around them, and is easily put off by other audio.
namespace vinostream::parakeet {

struct Padded {
    std::vector<float> samples;
    /// Where in them the clip begins, in frames.
    std::ptrdiff_t lead = 0;
};

/// With a little silence at an edge that speech comes near. Without it, the model loses its place and adds a word at
/// the end. Much more would skew the features, which are normalised over the clip. For that reason a
/// single word is cut out closely instead.
Padded with_margins(const Clip& clip);

/// Faded in and out of a second of faint noise. The model has no words at all for up to half of the short clips that
/// begin or end in mid-sentence, and this brings nine in ten of them back.
Padded set_in_room(const Clip& clip);

}  // namespace vinostream::parakeet
