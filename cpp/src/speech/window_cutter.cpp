#include "speech/window_cutter.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "speech/segments.hpp"

namespace vinostream {
namespace {

// In frames.
/// So much is read at a time, and beyond a window before that is cut. The last window has at least as much.
constexpr std::size_t kBlock = 300;
/// A pause this long is shortened to the margins of the speech around it.
constexpr std::size_t kLongPause = 150;
constexpr std::size_t kEarliestCut = 2000;
/// Both windows go on past a cut in speech for so long.
constexpr std::size_t kOverlap = 150;

/// The middle of the longest and latest pause in `range`, or without one the quietest gap between two words.
std::size_t best_cut(const Clip& clip, FrameRange range) {
    const auto mean = [&](float Frame::*value, std::size_t centre, std::size_t radius) {
        float sum = 0;
        for (const Frame& frame : clip.frames_in({centre - radius, std::min(centre + radius, clip.size())}))
            sum += frame.*value;
        return sum / static_cast<float>(2 * radius);
    };
    // Speech costs as much as 60 dB, and as a cut 40 s earlier.
    const auto cost = [&](std::size_t i) {
        return mean(&Frame::probability, i, 20) + std::log10(mean(&Frame::power, i, 3) + 1e-8F) / 6 -
               static_cast<float>(i) / 4000;
    };
    return std::ranges::min(std::views::iota(range.begin, range.end), {}, cost);
}

}  // namespace

std::optional<SpeechWindow> WindowCutter::advance() {
    const auto needs_more = [&] { return !source_ended_ && buffer_.size() < kMaxFrames + kBlock; };
    if (needs_more()) {
        read();
        if (threshold_) shorten_pauses();
        if (needs_more()) return std::nullopt;
    }
    SpeechWindow window = buffer_.size() > kMaxFrames ? cut() : SpeechWindow{std::exchange(buffer_, {})};
    if (threshold_ ? find_candidates(window.clip, *threshold_).empty() : window.clip.size() == 0) return std::nullopt;
    return window;
}

void WindowCutter::read() {
    std::vector<float> samples(kBlock * kFrameSamples);
    std::size_t filled = 0;
    while (filled < samples.size() && !source_ended_) {
        const std::size_t count = source_->read(std::span(samples).subspan(filled));
        source_ended_ = count == 0;
        filled += count;
    }
    samples.resize(filled);
    require_finite(samples);
    vad_.append(samples, buffer_);
    if (source_ended_) vad_.flush(buffer_);
}

void WindowCutter::shorten_pauses() {
    const auto shorten = [&](std::size_t begin, std::size_t end) {
        // By the recording's time, since a pause that was shortened may have gone on. No window but the first needs
        // more than a margin at its start.
        if (end == begin || buffer_.frames[end - 1].index - (begin == 0 ? 0 : buffer_.frames[begin].index) < kLongPause)
            return;
        const bool ends_recording = source_ended_ && end == buffer_.size();
        // The newest frames may turn out to begin some speech, which then needs its margin too.
        const std::size_t after = ends_recording ? 0 : kSpeechMargin + (end == buffer_.size() ? kFaintFrames : 0);
        const std::size_t before = begin == 0 ? 0 : kSpeechMargin;
        if (begin + before + after < end) buffer_.erase({begin + before, end - after});
    };
    const std::vector<FrameRange> kept = find_candidates(buffer_, *threshold_);
    std::size_t end = buffer_.size();
    for (auto range = kept.rbegin(); range != kept.rend(); end = range++->begin) shorten(range->end, end);
    shorten(0, end);
}

SpeechWindow WindowCutter::cut() {
    std::size_t at = best_cut(buffer_, {kEarliestCut, std::min(kMaxFrames, buffer_.size() - kBlock)});
    const std::size_t overlap = buffer_.frames[at].speech ? kOverlap : 0;
    if (at + overlap > kMaxFrames) at = best_cut(buffer_, {kEarliestCut, kMaxFrames - overlap});

    SpeechWindow window{buffer_.slice({0, at + overlap})};
    if (overlap > 0) window.hand_over = buffer_.start_of(at);
    buffer_.erase({0, at - overlap});
    return window;
}

}  // namespace vinostream
