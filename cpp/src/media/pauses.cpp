#include "media/pauses.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace vinostream {
namespace {

/// A sound that holds its level for this many frames is background. Speech dips sooner than that.
constexpr std::size_t kSteady = 150;
/// Power is averaged over this many frames to either side.
constexpr std::size_t kSmoothing = 4;
/// How far above its background a band must rise. Noise flickers most in the narrow, low bands.
constexpr Float4 kRise{7.0F, 4.5F, 3.2F, 2.8F};
/// About the power of 16-bit rounding.
constexpr float kInaudible = 1e-10F;
constexpr std::size_t kSyllable = 6;
/// A shorter gap in the voice is part of a word, such as the closure of a "t".
constexpr std::size_t kShortestPause = 20;
/// A voice is no more than 30 dB below the loud parts of the speech around it.
constexpr float kVoiceRange = 1e-3F;

Float4 mean_power(std::span<const Frame> frames, std::size_t centre, std::size_t radius) {
    const std::size_t begin = centre - std::min(centre, radius), end = std::min(centre + radius + 1, frames.size());
    Float4 sum{};
    for (std::size_t i = begin; i < end; ++i) sum += frames[i].power;
    return sum / static_cast<float>(end - begin) + kInaudible;
}

float decibels(Float4 power) {
    return 10 * std::log10(power[0] + power[1] + power[2] + power[3]);
}

/// Levels off every peak that is narrower than `width`, and keeps steps and plateaus: a morphological opening.
std::vector<Float4> background(std::vector<Float4> level, std::size_t width) {
    const std::size_t size = level.size();
    const auto in_doubling_steps = [&](auto pass) {
        for (std::size_t covered = 1; covered < width; covered *= 2) pass(std::min(covered, width - covered));
    };
    in_doubling_steps([&](std::size_t step) {
        for (std::size_t i = 0; i + step < size; ++i)
            level[i] = level[i] < level[i + step] ? level[i] : level[i + step];
    });
    std::fill(level.end() - (width - 1), level.end(), Float4{});
    in_doubling_steps([&](std::size_t step) {
        for (std::size_t i = size - 1; i >= step; --i)
            level[i] = level[i] > level[i - step] ? level[i] : level[i - step];
    });
    return level;
}

/// The power that a tenth of the active frames exceed.
float loud_power(std::span<const Frame> frames) {
    std::vector<float> powers;
    for (const Frame& frame : frames)
        if (frame.active) powers.push_back(frame.total_power());
    if (powers.empty()) return kInaudible;
    const auto loud = powers.begin() + powers.size() * 9 / 10;
    std::ranges::nth_element(powers, loud);
    return *loud;
}

template <class Predicate>
std::vector<FrameRange> runs_of(std::size_t size, std::size_t gap, Predicate holds) {
    std::vector<FrameRange> runs;
    for (std::size_t i = 0; i < size; ++i) {
        if (!holds(i)) continue;
        if (runs.empty() || i - runs.back().end >= gap) runs.push_back({i, i});
        runs.back().end = i + 1;
    }
    return runs;
}

}  // namespace

void mark_activity(std::span<Frame> frames, std::size_t first_new) {
    if (frames.empty()) return;
    constexpr std::size_t kReach = kBackgroundFrames / 2;
    static_assert(kReach >= kSteady + kSmoothing);
    const std::size_t revised = first_new - std::min(first_new, kReach);
    const std::size_t context = std::min(revised, kReach);
    frames = frames.subspan(revised - context);

    std::vector<Float4> level(frames.size());
    for (std::size_t i = 0; i < frames.size(); ++i) level[i] = mean_power(frames, i, kSmoothing);
    const std::vector<Float4> floor = background(level, std::min(kSteady, frames.size()));
    for (std::size_t i = context; i < frames.size(); ++i) {
        const auto risen = level[i] > floor[i] * kRise;
        frames[i].active = (risen[0] | risen[1] | risen[2] | risen[3]) != 0;
    }
}

std::vector<FrameRange> active_runs(std::span<const Frame> frames, std::size_t gap) {
    return runs_of(frames.size(), gap, [&](std::size_t i) { return frames[i].active; });
}

bool may_hold_speech(std::span<const Frame> frames) {
    return std::ranges::any_of(active_runs(frames, 1), [](FrameRange run) { return run.size() >= kSyllable; });
}

std::vector<bool> voiced_frames(std::span<const Frame> frames) {
    const float least = loud_power(frames) * kVoiceRange;
    std::vector<bool> voiced;
    for (const Frame& frame : frames) voiced.push_back(frame.active && frame.total_power() > least);
    return voiced;
}

std::size_t count_voiced(std::span<const Frame> frames) {
    return static_cast<std::size_t>(std::ranges::count(voiced_frames(frames), true));
}

std::vector<FrameRange> find_phrases(std::span<const Frame> frames) {
    const std::vector<bool> voiced = voiced_frames(frames);
    std::vector<FrameRange> phrases = runs_of(frames.size(), kShortestPause, [&](std::size_t i) { return voiced[i]; });
    std::erase_if(phrases, [](FrameRange phrase) { return phrase.size() < kSyllable; });
    return phrases;
}

std::size_t best_pause(std::span<const Frame> frames, FrameRange range) {
    constexpr float kDecibelsPerFrame = 1.0F / kFramesPerSecond;
    // Below this, quieter is no better, so that digital silence early on does not waste a third of a window.
    const float silent = loud_power(frames) * kVoiceRange / 40;
    std::size_t best = range.begin;
    float lowest = std::numeric_limits<float>::infinity();
    for (std::size_t i = range.begin; i < range.end; ++i) {
        // The wide mean finds the pause, and the narrow one the gap between two words where there is no pause.
        const float cost = decibels(mean_power(frames, i, 20) + silent) +
                           decibels(mean_power(frames, i, 3) + silent) / 2 - kDecibelsPerFrame * static_cast<float>(i);
        if (cost >= lowest) continue;
        lowest = cost;
        best = i;
    }
    return best;
}

}  // namespace vinostream
