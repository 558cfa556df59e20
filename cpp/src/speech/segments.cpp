#include "speech/segments.hpp"

#include <algorithm>
#include <ranges>

namespace vinostream {
namespace {

// In frames.
/// A shorter gap is part of a word, such as the closure of a "t", and a shorter sound is no syllable.
constexpr std::size_t kShortestPause = 16, kShortestSpeech = 9;
/// An utterance ends at a pause of the first length, or at any once it has speech of the second.
constexpr std::size_t kUtterancePause = 50, kUtteranceSpeech = 200;
/// Speech is clear if it is this likely on average, together with the segments within so many frames: music passes for
/// speech now and then, amid much that is doubtful.
constexpr float kClearProbability = 0.8F;
constexpr std::size_t kNeighbourhood = 100;
/// So is what goes on for longer than a noise passes for speech, as song does.
constexpr std::size_t kLongestNoise = 300;
/// A sneeze or a bark is clear for less.
constexpr std::size_t kShortestClear = 18;

float mean_probability(std::ranges::range auto frames) {
    float sum = 0, count = 0;
    for (const Frame& frame : frames) {
        sum += frame.probability;
        ++count;
    }
    return sum / std::max(count, 1.0F);
}

bool is_clear(const SpeechSegment& segment, std::span<const SpeechSegment> all, const Clip& clip) {
    // Audio that came cut to one sound gives the VAD nothing to compare with, and whoever cut it heard speech.
    if (segment.size() > kLongestNoise || segment.size() + kSpeechMargin > clip.size()) return true;
    float surplus = 0;
    for (const SpeechSegment& other : all)
        if (other.begin < segment.end + kNeighbourhood && segment.begin < other.end + kNeighbourhood)
            surplus += (other.probability - kClearProbability) * static_cast<float>(other.size());
    return surplus >= 0;
}

}  // namespace

bool SpeechSegment::is_clear_by_itself() const {
    return (probability >= kClearProbability && size() >= kShortestClear) || size() > kLongestNoise;
}

std::vector<SpeechSegment> find_segments(const Clip& clip, FrameRange range) {
    std::vector<FrameRange> runs;
    for (std::size_t i = range.begin; i < range.end; ++i) {
        if (!clip.frames[i].speech) continue;
        if (runs.empty() || i - runs.back().end >= kShortestPause) runs.push_back({i, i});
        runs.back().end = i + 1;
    }
    std::vector<SpeechSegment> segments;
    for (const FrameRange run : runs) {
        if (run.size() >= kShortestSpeech)
            segments.push_back({run, mean_probability(clip.frames_in(run) | std::views::filter(&Frame::speech))});
    }
    for (SpeechSegment& segment : segments) segment.clear = is_clear(segment, segments, clip);
    return segments;
}

std::vector<SpeechSegment> find_segments(const Clip& clip) {
    return find_segments(clip, {0, clip.size()});
}

bool may_be_faint_speech(const Clip& clip, FrameRange range, double threshold) {
    // The cube is an eighth at the usual threshold, and lets hardly anything more through at a strict one.
    return mean_probability(clip.frames_in(range)) > threshold * threshold * threshold;
}

std::vector<FrameRange> find_candidates(const Clip& clip, double threshold) {
    std::vector<FrameRange> candidates;
    const auto add = [&](FrameRange range) {
        if (candidates.empty() || range.begin > candidates.back().end) candidates.push_back(range);
        candidates.back().end = range.end;
    };
    std::size_t begin = 0;
    const auto add_faint_until = [&](std::size_t end) {
        for (; begin + kFaintFrames <= end; begin += kShortestPause)
            if (may_be_faint_speech(clip, {begin, begin + kFaintFrames}, threshold)) add({begin, begin + kFaintFrames});
    };
    for (const SpeechSegment& segment : find_segments(clip)) {
        add_faint_until(segment.begin);
        add(segment);
        begin = segment.end;
    }
    add_faint_until(clip.size());
    return candidates;
}

double seconds_of_speech(const Clip& clip, FrameRange range) {
    std::size_t frames = 0;
    for (const SpeechSegment& segment : find_segments(clip, range)) frames += segment.clear ? segment.size() : 0;
    return static_cast<double>(frames) / kFramesPerSecond;
}

std::vector<FrameRange> find_utterances(const Clip& clip, FrameRange range) {
    const std::vector<SpeechSegment> segments = find_segments(clip, range);
    std::vector<FrameRange> utterances{range};
    std::size_t speech = 0;
    for (std::size_t i = 0; i + 1 < segments.size(); ++i) {
        speech += segments[i].size();
        const std::size_t pause = segments[i + 1].begin - segments[i].end;
        if (pause < kUtterancePause && speech < kUtteranceSpeech) continue;
        utterances.back().end = segments[i].end + pause / 2;
        utterances.push_back({utterances.back().end, range.end});
        speech = 0;
    }
    return utterances;
}

}  // namespace vinostream
