#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "vinostream/metrics.hpp"
#include "vinostream/status.hpp"

// Times are seconds from the start of the whole speech.
namespace vinostream {

struct SpokenWord {
    double start = 0;
    double end = 0;
    /// As it was written, with the marks that touch it.
    std::string text;
    /// Its first byte in the text of the `Speech` that holds it.
    std::size_t offset = 0;
};

/// What a voice made: all of it, or one item of its stream.
struct Speech {
    /// Mono, between -1 and 1.
    std::vector<float> samples;
    std::size_t sample_rate = 0;
    double start = 0;
    /// The input, up to the last word that ends in these samples. The items' texts join as they are.
    std::string text;
    std::vector<SpokenWord> words;
    std::vector<std::string> warnings;
    /// These two are a result's.
    GenerationStatus status = GenerationStatus::RUNNING;
    PerfMetrics perf_metrics;

    double duration() const;
    /// The start of `text` whose words were spoken in full by then.
    std::string text_until(double seconds) const;
    /// Adds the item that follows.
    void append(const Speech& next);
    /// Writes a WAV file of 16 bits. Throws `AudioError`.
    void save(const std::filesystem::path& file) const;
};

}  // namespace vinostream
