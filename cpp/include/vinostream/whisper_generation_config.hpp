#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace vinostream {

enum class Channels {
    mix,
    /// Each channel by itself, as a speaker of its own.
    split,
};
/// One of those, or a channel's number from 0.
using ChannelChoice = std::variant<Channels, int>;

struct SpeakerCount {
    std::size_t least = 1, most = 64;

    bool operator==(const SpeakerCount&) const = default;
};

/// How speech is transcribed. Unsetting a threshold turns its guard off.
struct WhisperGenerationConfig {
    /// "de", "German" or "<|de|>". By default it is detected.
    std::optional<std::string> language;
    /// "transcribe", or "translate" into English.
    std::string task = "transcribe";
    /// Text that every window is taken to follow, and words to expect in it. They guide spelling and style.
    std::string initial_prompt;
    std::string hotwords;
    bool word_timestamps = false;
    /// Has no effect: segments always have times.
    bool return_timestamps = true;

    /// The limit for each window of up to 30 s.
    std::optional<std::size_t> max_new_tokens;
    std::size_t num_beams = 1;
    double length_penalty = 1;
    /// 0 is greedy.
    double temperature = 0;
    /// A window that fails a guard is decoded again with each of these that is above `temperature`.
    std::vector<double> fallback_temperatures{0.2, 0.5, 0.8};
    std::uint64_t rng_seed = 0;

    /// Whisper's text is dropped if it finds no speech likelier than this, and that text is unlikely too.
    std::optional<double> no_speech_threshold = 0.6;
    /// Whisper decodes a window again if its mean log-probability is lower.
    std::optional<double> logprob_threshold = -1;
    /// Text that repeats itself more than this many times over, while the audio does not, is a loop.
    std::optional<double> compression_ratio_threshold = 2.4;
    /// So many seconds of speech without a word are cut out and decoded on their own.
    std::optional<double> missed_speech_threshold = 0.25;

    /// In seconds. Only this part is transcribed, and times stay on the recording's timeline.
    double start = 0;
    std::optional<double> end = {};
    ChannelChoice channels = Channels::mix;

    /// In place of `language`: detection chooses among these alone.
    std::vector<std::string> languages = {};
    /// The probability at which sound counts as speech. Unset, everything goes to the model.
    std::optional<double> vad_threshold = 0.5;

    /// Tells speakers apart by their voices. The pipeline needs `load_speaker_models` for it.
    bool diarize = false;
    /// These two imply it. With `Channels::split`, the count is that of each channel.
    std::optional<SpeakerCount> num_speakers = {};
    /// By name, up to 30 s of each voice at 16 kHz.
    std::map<std::string, std::vector<float>> known_speakers = {};

    bool labels_speakers() const { return diarize || num_speakers || !known_speakers.empty(); }

    /// Throws a `std::invalid_argument` that names a bad value or combination.
    void validate() const;

    bool operator==(const WhisperGenerationConfig&) const = default;
};

using ASRGenerationConfig = WhisperGenerationConfig;

}  // namespace vinostream
