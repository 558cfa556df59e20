#include "media/window_cutter.hpp"

#include <algorithm>
#include <utility>

#include "media/pauses.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kReadFrames = 400;

/// A silence this long is shortened to a margin on either side, which keeps the faint edges of words.
constexpr std::size_t kLongSilence = 250, kMargin = 60;
constexpr std::size_t kEarliestCut = 2000;
/// The model needs some context, so no cut leaves less than this for the last window.
constexpr std::size_t kShortestWindow = 300;
/// A cut is clean if no voice sounds this near to it. Otherwise both windows go on past it for `kOverlap`.
constexpr std::size_t kClearance = 7, kOverlap = 150;

bool is_clean_cut(std::span<const Frame> frames, std::size_t at) {
    const std::vector<bool> voiced = voiced_frames(frames);
    return std::count(voiced.begin() + (at - kClearance), voiced.begin() + (at + kClearance), true) == 0;
}

}  // namespace

std::optional<Window> WindowCutter::advance() {
    const auto needs_more = [&] { return !source_ended_ && buffer_.size() < kMaxFrames + kBackgroundFrames; };
    if (needs_more()) {
        read();
        if (seconds() * kFramesPerSecond > kMaxFrames) shorten_silences();
        if (needs_more()) return std::nullopt;
    }
    Window window = buffer_.size() > kMaxFrames ? cut() : Window{std::exchange(buffer_, {})};
    if (!may_hold_speech(window.clip.frames)) return std::nullopt;
    return window;
}

void WindowCutter::read() {
    std::vector<float> samples(kReadFrames * kFrameSamples);
    std::size_t filled = 0;
    while (filled < samples.size() && !source_ended_) {
        const std::size_t count = source_->read(std::span(samples).subspan(filled));
        source_ended_ = count == 0;
        filled += count;
    }
    samples.resize(filled);
    require_finite(samples);
    meter_.append(samples, buffer_);
}

void WindowCutter::shorten_silences() {
    // The newest frames are the background by which the next ones are judged.
    const std::size_t settled = buffer_.size() - (source_ended_ ? 0 : std::min(buffer_.size(), kBackgroundFrames));
    const auto shorten = [&](FrameRange silence) {
        if (silence.size() < kLongSilence) return;
        const FrameRange middle{silence.begin == 0 ? 0 : silence.begin + kMargin,
                                std::min(silence.end - kMargin, settled)};
        if (middle.begin < middle.end) buffer_.erase(middle);
    };
    std::size_t end = buffer_.size();
    const std::vector<FrameRange> runs = active_runs(buffer_.frames, kLongSilence);
    for (auto run = runs.rbegin(); run != runs.rend(); end = run++->begin) shorten({run->end, end});
    shorten({0, end});
}

Window WindowCutter::cut() {
    const std::size_t latest = source_ended_ ? std::min(kMaxFrames, buffer_.size() - kShortestWindow) : kMaxFrames;
    std::size_t at = best_pause(buffer_.frames, {kEarliestCut, latest});
    const std::size_t overlap = is_clean_cut(buffer_.frames, at) ? 0 : kOverlap;
    if (at + overlap > kMaxFrames) at = best_pause(buffer_.frames, {kEarliestCut, kMaxFrames - overlap});

    Window window{buffer_.slice({0, at + overlap})};
    if (overlap > 0) window.hand_over = buffer_.start_of(at);
    buffer_.erase({0, at - overlap});
    return window;
}

}  // namespace vinostream
