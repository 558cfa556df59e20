#include "media/pitch.hpp"

#include <algorithm>
#include <array>

namespace vinostream {
namespace {

// In samples at 8 kHz. The periods are those of 570 and 60 Hz.
constexpr std::size_t kPitchWindow = 160, kShortestPeriod = 14, kLongestPeriod = 134;
constexpr std::size_t kPitchSpan = kPitchWindow + kLongestPeriod;
constexpr float kMostAperiodicity = 0.3F;
/// A vowel has a pitch in the first number of frames, out of the second.
constexpr std::size_t kVowelFrames = 8, kRecentFrames = 15;
constexpr float kOverBackground = 4;

/// YIN's test (de Cheveigné and Kawahara, 2002) on the end of `samples`: the first lag at which the signal differs
/// from itself much less than it did at the shorter lags is its period.
bool has_pitch(std::span<const float> samples) {
    if (samples.size() < 2 * kPitchSpan) return false;
    samples = samples.last(2 * kPitchSpan);
    std::array<float, kPitchSpan> signal{};
    for (std::size_t i = 0; i < kPitchSpan; ++i) signal[i] = samples[2 * i] + samples[2 * i + 1];

    float total = 0;
    for (std::size_t lag = 1; lag <= kLongestPeriod; ++lag) {
        float difference = 0;
        for (std::size_t i = kLongestPeriod; i < kPitchSpan; ++i)
            difference += (signal[i] - signal[i - lag]) * (signal[i] - signal[i - lag]);
        total += difference;
        if (difference * static_cast<float>(lag) < kMostAperiodicity * total) return lag >= kShortestPeriod;
    }
    return false;
}

}  // namespace

std::size_t count_pitched(const Clip& clip, FrameRange range, std::size_t enough) {
    if (range.end <= range.begin) return 0;
    const float least = kOverBackground * std::ranges::min(clip.frames, {}, &Frame::total_power).total_power();
    std::size_t pitched = 0;
    for (std::size_t i = range.begin; i < range.end && pitched < enough; ++i) {
        const std::size_t end = std::min((i + 1) * kFrameSamples, clip.samples.size());
        pitched += clip.frames[i].total_power() > least && has_pitch(std::span(clip.samples).first(end));
    }
    return pitched;
}

bool ends_in_vowel(const Clip& clip, FrameRange sound) {
    const FrameRange recent{sound.end - std::min(sound.size(), kRecentFrames), sound.end};
    return count_pitched(clip, recent, kVowelFrames) == kVowelFrames;
}

}  // namespace vinostream
