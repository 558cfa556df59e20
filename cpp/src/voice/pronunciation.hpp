#pragma once

#include <set>

#include "voice/phrase.hpp"
#include "voice/voice.hpp"

namespace vinostream {

/// The input of one utterance.
struct PhonemeRun {
    static constexpr std::size_t kNoWord = SIZE_MAX;

    std::u32string phonemes;
    std::vector<std::int64_t> ids;
    /// For each id, the word of the phrase that it sounds, if any. They never go back.
    std::vector<std::size_t> words;
};

/// Gives one run, or several if the model cannot take so many phonemes. Phonemes that the voice lacks go to `unknown`.
std::vector<PhonemeRun> pronounce(Phrase phrase, const Voice& voice, const Prosody& prosody,
                                  std::set<std::string>& unknown);

}  // namespace vinostream
