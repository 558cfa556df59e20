#include "speech/alignment.hpp"

#include <algorithm>

#include "speech/segments.hpp"

namespace vinostream {
namespace {

/// In frames: how far from its peak a token can reach, and how far a model's times may be off. Without the limit, one
/// token would take all that the model skips.
constexpr std::size_t kReach = 45;
/// Next to a pause, what is 25 dB fainter than the word itself is the room or a breath.
constexpr float kFaint = 3e-3F;
constexpr double kShortestWord = 0.02;

/// From `first` on, the segment that overlaps most with the peaks of these tokens, or else the nearest.
std::size_t segment_of(const TokenTime& from, const TokenTime& to, std::span<const SpeechSegment> segments,
                       std::size_t first) {
    const auto overlap = [&](FrameRange segment) {
        return static_cast<std::ptrdiff_t>(std::min(to.peak + 1, segment.end) - std::max(from.peak, segment.begin));
    };
    return static_cast<std::size_t>(std::ranges::max_element(segments.subspan(first), {}, overlap) - segments.begin());
}

FrameRange without_faint_edges(const Clip& clip, FrameRange frames, bool at_begin, bool at_end) {
    const float faint = std::ranges::max(clip.frames_in(frames), {}, &Frame::power).power * kFaint;
    while (at_begin && clip.frames[frames.begin].power < faint) ++frames.begin;
    while (at_end && clip.frames[frames.end - 1].power < faint) --frames.end;
    return frames;
}

/// Moves times as little as it takes to put the words in order between `start` and `end`.
void put_in_order(std::span<TimedWord> words, double start, double end) {
    const double shortest = std::min(kShortestWord, (end - start) / static_cast<double>(words.size() + 1));
    for (TimedWord& word : words) {
        word.start = std::max(word.start, start);
        start = word.end = std::max(word.end, word.start + shortest);
    }
    for (auto word = words.rbegin(); word != words.rend() && word->end > end; ++word) {
        word->end = end;
        end = word->start = std::min(word->start, word->end - shortest);
    }
}

}  // namespace

void time_words(std::span<TimedWord> words, std::span<const TokenTime> times, const Clip& clip) {
    std::vector<SpeechSegment> segments = find_segments(clip);
    if (segments.empty()) segments.push_back({{0, clip.size()}});
    struct Place {
        FrameRange frames;
        /// The segments in which it begins and ends.
        std::size_t first, last;
    };
    std::vector<Place> places;
    for (const TimedWord& word : words) {
        const TokenTime &from = times[word.first_letter],
                        &to = times[std::max<std::size_t>(word.end_of_letters, 1) - 1];
        times = times.subspan(word.tokens.size());
        const bool may_pause = is_number(word);
        const std::size_t first =
            segment_of(from, may_pause ? from : to, segments, places.empty() ? 0 : places.back().last);
        places.push_back({{std::max(from.frames.begin, from.peak - std::min(from.peak, kReach)),
                           std::min(to.frames.end, to.peak + kReach)},
                          first,
                          may_pause ? segment_of(to, to, segments, first) : first});
    }

    for (std::size_t i = 0; i < words.size(); ++i) {
        auto [frames, first, last] = places[i];
        FrameRange bounds{segments[first].begin, segments[last].end};
        const bool is_near = frames.end + kReach > bounds.begin && frames.begin < bounds.end + kReach;
        const bool opens = is_near && (i == 0 || places[i - 1].last != first);
        const bool closes = is_near && (i + 1 == words.size() || places[i + 1].first != last);
        if (opens && frames.begin < bounds.begin + kReach) frames.begin = bounds.begin;
        if (closes && frames.end + kReach > bounds.end) frames.end = bounds.end;
        if (!is_near) bounds = {0, clip.size()};
        frames.begin = std::clamp(frames.begin, bounds.begin, bounds.end - 1);
        frames.end = std::clamp(frames.end, frames.begin + 1, bounds.end);
        frames = without_faint_edges(clip, frames, opens, closes);
        words[i].start = clip.start_of(frames.begin);
        words[i].end = clip.end_of(frames.end - 1);
    }
    put_in_order(words, clip.start_of(0), clip.end_of(clip.size() - 1));
}

}  // namespace vinostream
