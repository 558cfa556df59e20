#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "speech/hypothesis.hpp"
#include "speech/sound.hpp"
#include "vinostream/transcript.hpp"

namespace vinostream {

/// A text that is to get the times at which it is spoken.
///
/// Its words are matched with those that a model heard, which the text never influences. So a mistake in it cannot move
/// a word that was heard.
class Script {
public:
    /// Throws `std::invalid_argument` unless the text is UTF-8 and has a word.
    explicit Script(std::string_view text);

    /// Whether it has no other letters. Then it matters little in which of its languages Parakeet hears an utterance.
    bool is_latin() const { return is_latin_; }

    /// Takes each window of the recording, in any order, with what a model found in it.
    void hear(const Clip& clip, const Hypothesis& found);
    /// `heard` has all those words, on a timeline on which the windows begin at `start`. Throws `std::invalid_argument`
    /// if the recording is not of this text.
    Transcript align(const Transcript& heard, double start) const;

private:
    /// Each with the white space before it.
    std::vector<std::string> words_;
    bool is_latin_ = true;
    Sound sound_;
    std::vector<Omission> omissions_;
};

}  // namespace vinostream
