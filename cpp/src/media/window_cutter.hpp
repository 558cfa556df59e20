#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "media/clip.hpp"

namespace vinostream {

/// Up to 30 s of a recording that can be transcribed without its neighbours.
struct Window {
    Clip clip;
    /// Where no pause could be found, a window runs on into the next. Words after this time are the next one's.
    double hand_over = std::numeric_limits<double>::infinity();
};

/// Cuts a recording into windows at its pauses and leaves out its long silences. It holds under 40 s at a time.
/// A recording that fits one window stays exactly as it is.
class WindowCutter {
public:
    static constexpr std::size_t kMaxFrames = 30 * kFramesPerSecond;

    explicit WindowCutter(std::shared_ptr<AudioSource> source) : source_(std::move(source)) {}

    /// Reads a few seconds, and gives a window if one is complete. So the caller can give up in a long silence too.
    std::optional<Window> advance();
    bool exhausted() const { return source_ended_ && buffer_.size() == 0; }

    /// How much has been read.
    double seconds() const { return meter_.seconds(); }
    bool fits_one_window() const { return source_ended_ && seconds() * kFramesPerSecond <= kMaxFrames; }

private:
    void read();
    void shorten_silences();
    Window cut();

    std::shared_ptr<AudioSource> source_;
    bool source_ended_ = false;
    Meter meter_;
    Clip buffer_;
};

}  // namespace vinostream
