#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "vinostream/model_options.hpp"

// What synthesis needs of a voice.
namespace vinostream {

struct Prosody {
    double speed = 1;
    std::size_t speaker = 0;
    std::uint64_t seed = 0;
};

/// Phonemes whose lengths are known, and whose sound is yet to be made. Only `render` needs its model.
class Utterance {
public:
    virtual ~Utterance() = default;

    /// The samples of these frames. Calls come in order, each for at most `VoiceModel::kMaxFrames`.
    virtual std::vector<float> render(std::size_t begin, std::size_t end) = 0;

    /// The frames of each id.
    std::vector<std::size_t> durations;
};

/// One thread at a time may use it.
class VoiceModel {
public:
    static constexpr std::size_t kMaxIds = 768, kMaxPhonemeIds = 8, kMaxFrames = 32;

    virtual ~VoiceModel() = default;

    virtual std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody& prosody) = 0;
    virtual std::size_t samples_per_frame() const = 0;
};

/// Gives the IPA of some words, without punctuation and with spaces between them.
using Phonemizer = std::function<std::string(const std::string& text)>;

/// The ids of each phoneme, space and punctuation mark. It has "^" to begin, "$" to end and "_" to put between.
using PhonemeIds = std::map<std::u32string, std::vector<std::int64_t>, std::less<>>;

/// What a caller can know of a voice.
struct VoiceInfo {
    std::size_t sample_rate;
    /// As "en_US".
    std::string language;
    /// By their numbers. Empty for a voice with one.
    std::vector<std::string> speakers;
    Description description;
};

struct Voice {
    VoiceInfo info;
    Phonemizer phonemize;
    PhonemeIds phoneme_ids;
    std::unique_ptr<VoiceModel> model;
};

}  // namespace vinostream
