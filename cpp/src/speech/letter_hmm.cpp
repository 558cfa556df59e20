#include "speech/letter_hmm.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "vinostream/wait.hpp"

namespace vinostream {
namespace {

constexpr int kRounds = 4;
/// To begin with, a word is taken to be late by this share of the one before it.
constexpr double kUsualDelay = 0.2, kLongestDelay = 0.12;
/// In seconds. With less between them, two words touch.
constexpr double kTouching = 0.2;
/// In frames: how far a word can move, and how much is searched at once.
constexpr std::ptrdiff_t kFarthestMove = 40, kLongestStretch = 3000;
/// A mean starts at that of all speech, with the weight of so many frames.
constexpr float kPriorFrames = 30;

// Log-probabilities.
/// Neighbouring frames say much the same, so each counts for less.
constexpr float kAcousticScale = 0.2F;
/// For each frame that a word starts from where the recogniser put it, and at most.
constexpr float kCostOfMove = 0.1F, kMostCostOfMove = 8;
/// Of a state that gets no frame, as in a silent letter, and of a pause.
constexpr float kCostOfSkip = 2, kCostOfPause = 2;
/// A pause may also hold speech that the recogniser missed. This is what a frame of that costs, and what silence gains.
constexpr float kCostOfMissed = 0.2F, kGainOfSilence = 0.8F;
constexpr float kImpossible = -1e30F;

/// The cepstra, and their slopes.
using Features = std::array<float, 2 * Sound::kCepstra>;

float dot(const Features& a, const Features& b) {
    std::array<float, 4> sums{};  // in lanes, which the compiler may keep in one register
    for (std::size_t i = 0; i < a.size(); i += sums.size())
        for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
    return std::reduce(sums.begin(), sums.end());
}

/// With unit variance.
struct Gaussian {
    Features mean = {}, sum = {};
    float offset = 0, count = 0;

    /// Against speech as a whole.
    float score(const Features& features) const { return kAcousticScale * (dot(mean, features) - offset); }
    void learn(const Features& features) {
        for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += features[k];
        ++count;
    }
    void update() {
        for (std::size_t k = 0; k < sum.size(); ++k) mean[k] = sum[k] / (count + kPriorFrames);
        *this = {.mean = mean, .offset = dot(mean, mean) / 2};
    }
};

struct State {
    /// Null for the pause between two words.
    Gaussian* letter;
    /// The frame at which it begins now, and those between which it may end.
    std::ptrdiff_t begin, earliest, latest;
    /// Of a word's first state: the word, and where that is expected.
    TimedWord* word = nullptr;
    std::ptrdiff_t expected = 0;
};

std::ptrdiff_t frame_of(double seconds) {
    return std::lround(seconds * kFramesPerSecond);
}

class LetterHmm {
public:
    LetterHmm(std::span<TimedWord> words, const Sound& sound) : sound_(sound) {
        Features squares{};
        float count = 0;
        scales_.fill(1);
        for (std::ptrdiff_t frame = 0; frame < sound.size(); frame += 4) {
            if (!sound[frame].speech) continue;
            const Features features = features_in(frame, frame + 1).front();
            for (std::size_t k = 0; k < squares.size(); ++k) squares[k] += features[k] * features[k];
            ++count;
        }
        for (std::size_t k = 0; k < squares.size(); ++k) scales_[k] = std::sqrt(count / (squares[k] + 1));

        for (std::size_t begin = 0, end = 1; begin < words.size(); ++end) {
            const std::ptrdiff_t reached = frame_of(words[end - 1].end);
            const std::ptrdiff_t pause = end < words.size() ? frame_of(words[end].start) - reached : kLongestStretch;
            const std::ptrdiff_t length = reached - frame_of(words[begin].start);
            if (pause * kLongestStretch < 2 * kFarthestMove * (kLongestStretch - length)) continue;
            add_stretch(words.subspan(begin, end - begin), std::min(pause, kFarthestMove));
            begin = end;
        }
    }

    void train() {
        for (int round = 0; round <= kRounds; ++round) {
            for (std::vector<State>& states : stretches_) {
                Interruptible::check();
                const std::vector<Features> features = features_in(states.front().earliest, states.back().latest);
                if (round > 0) search(states, features);
                learn(states, features);
            }
            silence_.update();
            for (auto& [name, letter] : letters_) letter.update();
        }
        for (const std::vector<State>& states : stretches_)
            for (const State& state : states)
                if (state.word) state.word->start = static_cast<double>(state.begin) / kFramesPerSecond;
    }

private:
    /// Its letters share each word's time evenly. `room` is the frames that it may take after its last word.
    void add_stretch(std::span<TimedWord> words, std::ptrdiff_t room) {
        const std::ptrdiff_t first = std::max(frame_of(words.front().start) - kFarthestMove, reached_);
        reached_ = std::max(frame_of(words.back().end), first);
        const std::ptrdiff_t last = reached_ + room;
        std::vector<State>& states = stretches_.emplace_back();
        std::ptrdiff_t end = first, earliest = first;
        for (TimedWord& word : words) {
            const std::ptrdiff_t begin = std::max(frame_of(word.start), end);
            const std::ptrdiff_t latest = std::min(std::max(frame_of(word.end), begin) + kFarthestMove, last);
            states.push_back({nullptr, end, earliest, latest});
            earliest = std::max(begin - kFarthestMove, first);
            end = std::max(frame_of(word.end), begin);
            std::u32string letters;
            for (const std::u32string& part : comparable_parts(word.text)) letters += part;
            if (letters.empty()) letters = U" ";
            for (std::ptrdiff_t i = 0, count = 2 * std::ssize(letters); i < count; ++i)
                states.push_back({&letters_[{letters[i / 2], i % 2}], begin + (end - begin) * i / count, earliest,
                                  latest, i == 0 ? &word : nullptr, begin});
        }
        states.push_back({nullptr, end, earliest, last});
    }

    std::vector<Features> features_in(std::ptrdiff_t begin, std::ptrdiff_t end) const {
        std::vector<Sound::Moment> moments;
        for (std::ptrdiff_t frame = begin - 2; frame < end + 2; ++frame) moments.push_back(sound_[frame]);
        std::vector<Features> features(end - begin);
        for (std::size_t i = 0; i < features.size(); ++i) {
            for (std::size_t k = 0, slope = Sound::kCepstra; k < Sound::kCepstra; ++k, ++slope) {
                const auto at = [&](std::size_t step) { return static_cast<float>(moments[i + step].cepstra[k]); };
                features[i][k] = scales_[k] * at(2);
                features[i][slope] = scales_[slope] * (2 * (at(4) - at(0)) + at(3) - at(1));
            }
        }
        return features;
    }

    void learn(std::span<const State> states, std::span<const Features> features) {
        const std::ptrdiff_t first = states.front().earliest;
        for (std::size_t i = 0; i < states.size(); ++i) {
            const std::ptrdiff_t end = i + 1 < states.size() ? states[i + 1].begin : states[i].latest;
            for (std::ptrdiff_t frame = states[i].begin; frame < end; ++frame)
                if (states[i].letter || !sound_[frame].speech)
                    (states[i].letter ? *states[i].letter : silence_).learn(features[frame - first]);
        }
    }

    /// Viterbi's search, a state at a time, in which each keeps to its own band of frames.
    void search(std::span<State> states, std::span<const Features> features) const {
        const std::ptrdiff_t first = states.front().earliest;
        std::vector<float> pauses;
        for (const Features& frame : features) {
            const float silent = 1 - static_cast<float>(sound_[first + std::ssize(pauses)].probability) / 100;
            pauses.push_back(std::max(silence_.score(frame) - kCostOfMissed, 0.0F) - kCostOfMissed +
                             kGainOfSilence * silent);
        }

        // For each frame of a band: the best score of a path that leaves the state there, and where that entered it.
        std::vector<float> before{0}, scores;
        std::vector<std::vector<std::int32_t>> entries(states.size());
        std::ptrdiff_t before_from = first;
        for (std::size_t i = 0; i < states.size(); ++i) {
            const State& state = states[i];
            const auto arriving = [&](std::ptrdiff_t frame) {
                const float move = state.word ? kCostOfMove * static_cast<float>(std::abs(frame - state.expected)) : 0;
                const bool is_reached = frame - before_from < std::ssize(before);
                return is_reached ? before[frame - before_from] - std::min(move, kMostCostOfMove) : kImpossible;
            };
            float inside = kImpossible;
            std::ptrdiff_t entry = state.earliest;
            scores.clear();
            entries[i].reserve(state.latest - state.earliest + 1);
            for (std::ptrdiff_t frame = state.earliest; frame <= state.latest; ++frame) {
                const float arrived = arriving(frame);
                const float skipped = state.word ? kImpossible : arrived - (state.letter ? kCostOfSkip : 0);
                scores.push_back(std::max(inside, skipped));
                entries[i].push_back(static_cast<std::int32_t>((skipped > inside ? frame : entry) - first));
                if (frame == state.latest) break;
                if (const float entered = arrived - (state.letter ? 0 : kCostOfPause); entered > inside) {
                    inside = entered;
                    entry = frame;
                }
                inside += state.letter ? state.letter->score(features[frame - first]) : pauses[frame - first];
            }
            before.swap(scores);
            before_from = state.earliest;
        }
        if (before.back() < kImpossible / 2) return;  // there are more words than frames

        std::ptrdiff_t frame = states.back().latest;
        for (std::size_t i = states.size(); i-- > 0;)
            states[i].begin = frame = first + entries[i][frame - states[i].earliest];
    }

    const Sound& sound_;
    Features scales_{};
    Gaussian silence_;
    std::map<std::pair<char32_t, bool>, Gaussian> letters_;
    std::vector<std::vector<State>> stretches_;
    std::ptrdiff_t reached_ = 0;
};

}  // namespace

void sharpen_starts(std::span<TimedWord> words, const Sound& sound) {
    std::vector<bool> touches(words.size());
    for (std::size_t i = words.size(); i-- > 1;) {
        touches[i] = words[i].start - words[i - 1].end < kTouching;
        if (touches[i]) words[i].start -= std::min(kUsualDelay * (words[i].start - words[i - 1].start), kLongestDelay);
        words[i - 1].end = std::min(words[i - 1].end, words[i].start);
    }
    LetterHmm(words, sound).train();
    for (std::size_t i = 0; i < words.size(); ++i) {
        const double next = i + 1 < words.size() ? words[i + 1].start : INFINITY;
        const bool reaches_next = i + 1 < words.size() && touches[i + 1] && next - words[i].end < kTouching;
        words[i].end = reaches_next ? next : std::min(std::max(words[i].end, words[i].start + kLongestDelay), next);
    }
}

}  // namespace vinostream
