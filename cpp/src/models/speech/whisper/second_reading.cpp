#include "models/speech/whisper/second_reading.hpp"

#include <algorithm>

#include "speech/sentences.hpp"

namespace vinostream {
namespace {

/// Nearly all windows of calls and meetings have a lower mean log-probability or shorter sentences than these, and
/// hardly a window of an audiobook has either.
constexpr float kUnsure = -0.35F;
constexpr std::size_t kWordsInATurn = 7;
/// How many seconds may lie between two readings' times for one word.
constexpr double kLeeway = 0.5;
/// Words on either side of so many seconds in which neither reading has any are not readings of the same speech.
constexpr double kSharedPause = 2;

bool agree(const TimedWord& a, const TimedWord& b) {
    // With their punctuation and case, so that the text is whole where it changes from one reading to the other.
    return a.text == b.text && a.start < b.end + kLeeway && b.start < a.end + kLeeway;
}

/// The places of a longest common subsequence.
std::vector<std::pair<std::size_t, std::size_t>> agreements(std::span<const TimedWord> a,
                                                            std::span<const TimedWord> b) {
    std::vector longest(a.size() + 1, std::vector<int>(b.size() + 1));
    for (std::size_t i = a.size(); i-- > 0;)
        for (std::size_t j = b.size(); j-- > 0;)
            longest[i][j] =
                agree(a[i], b[j]) ? longest[i + 1][j + 1] + 1 : std::max(longest[i + 1][j], longest[i][j + 1]);

    std::vector<std::pair<std::size_t, std::size_t>> places;
    for (std::size_t i = 0, j = 0; longest[i][j] > 0;) {
        if (agree(a[i], b[j])) {
            places.emplace_back(i++, j++);
        } else {
            ++(longest[i + 1][j] >= longest[i][j + 1] ? i : j);
        }
    }
    return places;
}

/// How many more of the words are expected to be right than wrong.
float merit(std::span<const TimedWord> words) {
    float sum = 0;
    for (const TimedWord& word : words) sum += 2 * word.probability() - 1;
    return sum;
}

bool is_better(std::span<const TimedWord> other, std::span<const TimedWord> words) {
    // The prompt makes the model spell numbers out, which is no gain but would count as several words.
    const auto is_likely_numeral = [](const TimedWord& word) {
        return word.text.find_first_of("0123456789") != std::string::npos && word.probability() > 0.5F;
    };
    return !other.empty() && std::ranges::none_of(words, is_likely_numeral) && merit(other) > merit(words);
}

/// How many words of each reading come before the first pause that they share.
std::pair<std::size_t, std::size_t> before_shared_pause(std::span<const TimedWord> a, std::span<const TimedWord> b) {
    std::size_t i = 0, j = 0;
    for (double reached = 0; i < a.size() || j < b.size();) {
        const bool from_a = j == b.size() || (i < a.size() && a[i].start <= b[j].start);
        const TimedWord& next = from_a ? a[i] : b[j];
        if (i + j > 0 && next.start > reached + kSharedPause) break;
        reached = std::max(reached, next.end);
        ++(from_a ? i : j);
    }
    return {i, j};
}

/// Appends the better side of a disagreement, a stretch at a time: each reading may have skipped what the other heard.
void settle(std::span<const TimedWord> own, std::span<const TimedWord> other, std::vector<TimedWord>& words) {
    const bool trusted = is_better(other, own);  // then its unsure words stand too, where they replace none
    while (!own.empty() || !other.empty()) {
        const auto [i, j] = before_shared_pause(own, other);
        const bool takes_other = (trusted && i == 0) || is_better(other.first(j), own.first(i));
        const auto better = takes_other ? other.first(j) : own.first(i);
        words.insert(words.end(), better.begin(), better.end());
        own = own.subspan(i);
        other = other.subspan(j);
    }
}

}  // namespace

bool sounds_like_talk(std::span<const TimedWord> words) {
    const std::size_t turns = sentence_lengths(words).size();
    return mean(log_probs_of(words)) < kUnsure || (turns > 1 && words.size() < kWordsInATurn * turns);
}

std::vector<TimedWord> merge_readings(std::span<const TimedWord> first, std::span<const TimedWord> second) {
    std::vector<std::pair<std::size_t, std::size_t>> places = agreements(first, second);
    places.emplace_back(first.size(), second.size());

    std::vector<TimedWord> words;
    std::size_t from_first = 0, from_second = 0;
    for (const auto& [i, j] : places) {
        settle(first.subspan(from_first, i - from_first), second.subspan(from_second, j - from_second), words);
        if (i < first.size()) words.push_back(first[i]);
        from_first = i + 1;
        from_second = j + 1;
    }
    return words;
}

}  // namespace vinostream
