#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "vinostream/metrics.hpp"
#include "vinostream/status.hpp"
#include "vinostream/token.hpp"

// Times are seconds from the start of the audio. Texts keep the space before them, so that they join as they are.
namespace vinostream {

struct Word {
    double start = 0;
    double end = 0;
    /// With its punctuation.
    std::string text;
    float probability = 0;
    /// That of its segment.
    std::optional<std::string> speaker = {};
};

/// A sentence or a phrase.
struct Segment {
    double start = 0;
    double end = 0;
    std::string text;
    /// Empty unless `word_timestamps` is set.
    std::vector<Word> words;
    std::vector<Token> tokens;
    /// Its code, or empty if there was too little speech to tell.
    std::string language;
    float avg_logprob = 0;
    /// These two are of the window that the segment was decoded in.
    float no_speech_prob = 0;
    double temperature = 0;
    /// A known speaker's name, or "1", "2" and so on: with `diarize` in the order of first speech, and otherwise with
    /// `Channels::split` by the channel. Segments of different channels may overlap.
    std::optional<std::string> speaker = {};
    /// From a pipeline that chooses, the model that wrote it.
    std::string model = {};
};

struct Transcript {
    std::string text;
    std::vector<Token> tokens;
    std::vector<Segment> segments;
    /// The code of the language that is spoken most. Empty if there was too little speech to tell.
    std::string language;
    float language_probability = 0;
    /// Where the audio ends, or the part of it that was asked for, or what was read before the request was stopped.
    double duration = 0;
    GenerationStatus status = GenerationStatus::RUNNING;
    PerfMetrics perf_metrics;
    /// Each gives the time of speech that got no text, and the reason.
    std::vector<std::string> warnings = {};
    /// From a pipeline that chooses, the models that wrote the text: the busiest first, and ", " between them.
    std::string model = {};
};

inline std::ostream& operator<<(std::ostream& out, const Transcript& transcript) {
    return out << transcript.text;
}

}  // namespace vinostream
