#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "speech/vad.hpp"

namespace vinostream {

/// Up to 30 s of a recording that can be transcribed without its neighbours.
struct SpeechWindow {
    Clip clip;
    /// Where no pause could be found, a window runs on into the next. Words after this time are the next one's.
    double hand_over = std::numeric_limits<double>::infinity();
};

/// Packs a recording's speech into windows, and leaves out what lies in its long pauses. It holds under 40 s at a time.
class WindowCutter {
public:
    static constexpr std::size_t kMaxFrames = 30 * kFramesPerSecond;

    WindowCutter(std::shared_ptr<AudioSource> source, std::unique_ptr<VadModel> vad, const ASRGenerationConfig& config)
        : source_(std::move(source)), vad_(std::move(vad), config), threshold_(config.vad_threshold) {}

    /// Reads a few seconds, and gives a window if one is complete. So the caller can give up in a long silence too.
    std::optional<SpeechWindow> advance();
    bool exhausted() const { return source_ended_ && buffer_.size() == 0; }

    /// How much has been read.
    double seconds() const { return vad_.seconds(); }
    bool fits_one_window() const { return source_ended_ && seconds() * kFramesPerSecond <= kMaxFrames; }

private:
    void read();
    void shorten_pauses();
    SpeechWindow cut();

    std::shared_ptr<AudioSource> source_;
    bool source_ended_ = false;
    Vad vad_;
    const std::optional<double> threshold_;
    Clip buffer_;
};

}  // namespace vinostream
