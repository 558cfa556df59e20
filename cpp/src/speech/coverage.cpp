#include "speech/coverage.hpp"

#include <algorithm>

#include "speech/segments.hpp"

namespace vinostream {
namespace {

/// What the probabilities of a doubtful segment and of its words must add up to. A noise and what is written for it
/// stay below.
constexpr float kEvidence = 1.4F;
/// A model that runs on past the end of the speech is less sure of its words than this.
constexpr float kSureWord = 0.8F;
/// For a noise, a model writes a filler or two. So many words in a row are something that it heard.
constexpr std::size_t kPhraseWords = 3;
/// In frames: speech that touches a word is its own beginning or end, unless it goes on for this long. As much may lie
/// between the digits of a number, whose token has the time of only one.
constexpr std::size_t kLongestEdge = 100;

/// In seconds: between a word and its repetition.
constexpr double kBeforeRepetition = 0.03;

/// Unlike "ha ha ha", or words that were written with no time to say them.
bool is_phrase(std::span<const TimedWord> words) {
    return words.size() >= kPhraseWords &&
           (words.back().end - words.front().start) * kFramesPerSecond >= kFaintFrames &&
           !std::ranges::all_of(words, [&](const TimedWord& word) { return same_word(word, words.front()); });
}

}  // namespace

std::vector<Omission> drop_hallucinations(std::vector<TimedWord>& words, std::size_t fixed, const Clip& clip,
                                          double threshold, bool retry) {
    const auto frames_of = [&](std::size_t first, std::size_t last) {
        const std::size_t begin = clip.frame_at(words[first].start);
        return FrameRange{begin, std::max(begin, clip.frame_at(words[last].end))};
    };
    const auto is_sure = [](const TimedWord& word) { return word.probability() >= kSureWord; };
    std::vector<bool> stands(words.size());
    std::fill_n(stands.begin(), fixed, true);

    // The first of some digits is never likely, since it may be written in several ways. Its neighbours vouch for it.
    const bool is_credible =
        !retry || (is_phrase(words) && std::ranges::all_of(std::span(words).last(kPhraseWords - 1), is_sure));
    for (const SpeechSegment& segment : find_segments(clip)) {
        const bool is_trusted = segment.clear && is_credible;
        const double start = clip.start_of(segment.begin), end = clip.end_of(segment.end - 1);
        std::vector<std::size_t> inside;
        float surplus = 0;
        for (std::size_t i = 0; i < words.size(); ++i) {
            const FrameRange frames = frames_of(i, i);
            const bool is_near = frames.begin < segment.end + kLongestEdge && segment.begin < frames.end + kLongestEdge;
            if (is_trusted && is_near && is_sure(words[i])) stands[i] = true;
            if (words[i].end <= start || words[i].start >= end) continue;
            inside.push_back(i);
            surplus += segment.probability + words[i].probability() - kEvidence;
        }
        for (const std::size_t i : inside) stands[i] = stands[i] || is_trusted || surplus >= 0;
    }
    for (std::size_t first = 0; first + kPhraseWords <= words.size(); ++first)
        if (std::ranges::all_of(std::span(words).subspan(first, kPhraseWords), is_sure) &&
            may_be_faint_speech(clip, frames_of(first, first + kPhraseWords - 1), threshold))
            std::fill_n(stands.begin() + first, kPhraseWords, true);

    std::vector<TimedWord> kept;
    std::vector<Omission> doubts;
    for (std::size_t i = 0, first = 0; i <= words.size(); ++i) {
        if (i < words.size() && !stands[i]) continue;
        if (is_phrase(std::span(words).subspan(first, i - first)) &&
            may_be_faint_speech(clip, frames_of(first, i - 1), threshold))
            doubts.push_back(
                {words[first].start, words[i - 1].end, "it is faint or sung, and the model was unsure of it"});
        if (i < words.size()) kept.push_back(words[i]);
        first = i + 1;
    }
    words = std::move(kept);
    return doubts;
}

std::vector<Gap> find_gaps(std::span<const TimedWord> words, std::size_t fixed, const Clip& clip, double seconds) {
    const auto reach = [](const TimedWord& word) { return is_number(word) ? kLongestEdge : 0; };
    std::vector<Gap> gaps;
    for (std::size_t next = fixed; next <= words.size(); ++next) {
        const bool after_word = next > 0, before_word = next < words.size();
        const std::size_t begin = after_word ? clip.frame_at(words[next - 1].end) : 0;
        const std::size_t end = std::max(begin, before_word ? clip.frame_at(words[next].start) : clip.size());
        std::vector<SpeechSegment> missed = find_segments(clip, {begin, end});
        std::erase_if(missed, [&](const SpeechSegment& segment) {
            const bool touches = (after_word && segment.begin <= begin + reach(words[next - 1])) ||
                                 (before_word && segment.end + reach(words[next]) >= end);
            return !segment.clear || (touches && segment.size() < kLongestEdge);
        });
        if (missed.empty()) continue;
        const FrameRange speech{missed.front().begin, missed.back().end};
        if (seconds_of_speech(clip, speech) < seconds) continue;
        const FrameRange frames{std::max(speech.begin, begin + kSpeechMargin) - kSpeechMargin,
                                std::min(speech.end + kSpeechMargin, end)};
        gaps.push_back({speech, frames, next});
    }
    return gaps;
}

void fill_gap(std::vector<TimedWord>& words, std::size_t next, std::span<const TimedWord> found) {
    const auto moves = [](TimedWord& word, const TimedWord& twin) {
        if (!same_word(word, twin)) return false;
        if (std::max(word.start, twin.start) - std::min(word.end, twin.end) <
            kBeforeRepetition) {  // the gap cut it in two
            word.start = std::min(word.start, twin.start);
            word.end = std::max(word.end, twin.end);
            return true;
        }
        if (2 * (word.end - word.start) > twin.end - twin.start) return false;
        word.start = twin.start;
        word.end = twin.end;
        return true;
    };
    if (!found.empty() && next > 0 && moves(words[next - 1], found.front())) found = found.subspan(1);
    if (!found.empty() && next < words.size() && moves(words[next], found.back()))
        found = found.first(found.size() - 1);
    words.insert(words.begin() + next, found.begin(), found.end());
}

}  // namespace vinostream
