#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "vinostream/model_options.hpp"

// What synthesis needs of a voice.
namespace vinostream {

class PhraseText;

struct Prosody {
    double speed = 1;
    std::size_t speaker = 0;
    /// The caller's, and one for this utterance that follows from it.
    std::uint64_t seed = 0, utterance_seed = 0;
};

/// A network's input.
struct PhonemeTokens {
    static constexpr std::size_t kNone = SIZE_MAX;

    std::vector<std::int64_t> ids;
    /// For each id, the place of the phoneme that it sounds, or `kNone`. They never go back.
    std::vector<std::size_t> sources;
    /// The places of the phonemes that the voice lacks.
    std::vector<std::size_t> unknown;

    void append(std::span<const std::int64_t> more, std::size_t source = kNone) {
        ids.insert(ids.end(), more.begin(), more.end());
        sources.resize(ids.size(), source);
    }
};

/// Phonemes whose lengths are known. Only `render` needs its voice.
class Utterance {
public:
    virtual ~Utterance() = default;

    /// The next samples, for a fraction of a second. There are some until `durations` is used up.
    virtual std::vector<float> render() = 0;
    /// Whether all its sound has been made, so that `render` costs nothing.
    virtual bool is_whole() const { return false; }

    /// The samples of each id.
    std::vector<std::size_t> durations;
};

/// From a network that makes all its sound at once.
class WholeUtterance final : public Utterance {
public:
    WholeUtterance(std::vector<float> samples, std::size_t piece) : samples_(std::move(samples)), piece_(piece) {}

    std::vector<float> render() override {
        const float* begin = samples_.data() + given_;
        given_ = std::min(given_ + piece_, samples_.size());
        return {begin, begin + (samples_.data() + given_ - begin)};
    }
    bool is_whole() const override { return true; }

private:
    std::vector<float> samples_;
    std::size_t piece_, given_ = 0;
};

/// What a caller can know of a voice.
struct VoiceInfo {
    std::size_t sample_rate = 0;
    /// As "en_US", that of the default speaker.
    std::string language;
    /// By their numbers. Empty for a voice with one.
    std::vector<std::string> speakers;
    std::size_t default_speaker = 0;
    Description description;
};

/// Any thread may use the const members, and one at a time `plan` and its utterances.
class Voice {
public:
    virtual ~Voice() = default;

    virtual std::string language_of(std::size_t /*speaker*/) const { return info.language; }
    /// Adds what its phonemes need and writing leaves out.
    virtual void respell(PhraseText& /*text*/) const {}
    /// The phonemes of some words without punctuation, as the voice was trained on them. Spaces part the words.
    virtual std::u32string phonemize(const std::string& text, std::size_t speaker) const = 0;
    /// The same for IPA that a user wrote.
    virtual std::u32string adopt(const std::string& ipa, std::size_t speaker) const = 0;
    /// Whether it wants a space even between words that espeak-ng runs together, such as "of the".
    virtual bool parts_all_words() const { return false; }
    /// The most that one utterance may have.
    virtual std::size_t max_phonemes(const Prosody& prosody) const = 0;
    /// Takes spaces and the marks ",;:.!?" too.
    virtual PhonemeTokens tokenize(std::u32string_view phonemes) const = 0;
    virtual std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody& prosody) = 0;

    VoiceInfo info;
};

}  // namespace vinostream
