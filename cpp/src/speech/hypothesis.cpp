#include "speech/hypothesis.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

namespace vinostream {
namespace {

/// In seconds.
constexpr double kLongestSegment = 10, kPauseThatEndsSegment = 1.2;

/// Closing quotes and brackets after the mark do not count.
bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> marks) {
    for (const std::string_view closer : {"\"", "'", ")", "”", "’", "»", "」", "』", " "})
        if (text.ends_with(closer)) text.remove_suffix(closer.size());
    return std::ranges::any_of(marks, [&](std::string_view mark) { return text.ends_with(mark); });
}

bool ends_sentence(const TimedWord& word, const TimedWord& next) {
    const std::string& text = word.text;
    if (ends_with_any(text, {"?", "!", "。", "？", "！", "؟", "।"})) return true;
    if (!ends_with_any(text, {"."})) return false;
    const bool initial = text.size() >= 3 && text.back() == '.' && (text.end()[-3] == ' ' || text.end()[-3] == '.');
    const bool title =
        ends_with_any(text, {" Mr.", " Mrs.", " Ms.", " Dr.", " St.", " Prof.", " Sr.", " Sra.", " Mme."});
    const bool goes_on = next.text.size() > 1 && std::islower(static_cast<unsigned char>(next.text[1])) != 0;
    return !title && !((initial || goes_on) && next.start - word.end < 0.3);
}

void divide_sentence(std::span<const TimedWord> words, std::vector<std::size_t>& lengths) {
    const double start = words.front().start, length = words.back().end - start;
    if (length <= kLongestSegment || words.size() == 1) return lengths.push_back(words.size());
    std::size_t best = 1;
    double best_score = -1;
    for (std::size_t i = 1; i < words.size(); ++i) {
        const bool comma = ends_with_any(words[i - 1].text, {",", ";", ":", "、", "，", "،"});
        const double off_centre = std::abs((words[i].start - start) / length - 0.5);
        const double score = words[i].start - words[i - 1].end + (comma ? 0.5 : 0) - 3 * off_centre * off_centre;
        if (score <= best_score) continue;
        best_score = score;
        best = i;
    }
    divide_sentence(words.first(best), lengths);
    divide_sentence(words.subspan(best), lengths);
}

float mean(std::span<const float> values) {
    return std::accumulate(values.begin(), values.end(), 0.0F) / static_cast<float>(values.size());
}

}  // namespace

std::vector<Token> tokens_of(std::span<const TimedWord> words) {
    std::vector<Token> tokens;
    for (const TimedWord& word : words) tokens.insert(tokens.end(), word.tokens.begin(), word.tokens.end());
    return tokens;
}

std::vector<float> log_probs_of(std::span<const TimedWord> words) {
    std::vector<float> values;
    for (const TimedWord& word : words) values.insert(values.end(), word.log_probs.begin(), word.log_probs.end());
    return values;
}

void continue_after(const TimedWord& last, std::vector<TimedWord>& words) {
    // The same word at about the same time is the surest sign of where the two meet.
    const auto twin = std::ranges::find_if(words, [&](const TimedWord& word) {
        return word.start < last.end && word.end > last.start && same_word(word, last);
    });
    const auto is_new = [&](const TimedWord& word) { return word.middle() > last.end; };
    auto first = twin != words.end() ? twin + 1 : std::ranges::find_if(words, is_new);
    while (first != words.end() && first->end <= last.end) ++first;
    words.erase(words.begin(), first);
    if (!words.empty()) words.front().start = std::max(words.front().start, last.end);
}

Segment make_segment(const Hypothesis& hypothesis, std::span<const TimedWord> words, bool with_words) {
    Segment segment{.start = words.front().start,
                    .end = words.back().end,
                    .tokens = tokens_of(words),
                    .language = hypothesis.language,
                    .avg_logprob = mean(log_probs_of(words)),
                    .no_speech_prob = hypothesis.no_speech_prob,
                    .temperature = hypothesis.temperature};
    for (const TimedWord& word : words) {
        segment.text += word.text;
        const std::span<const float> all = word.log_probs;
        const auto letters = word.end_of_letters == 0 ? all : all.first(word.end_of_letters).subspan(word.first_letter);
        if (with_words) segment.words.push_back({word.start, word.end, word.text, std::exp(mean(letters))});
    }
    return segment;
}

std::vector<std::size_t> sentence_lengths(std::span<const TimedWord> words) {
    std::vector<std::size_t> lengths;
    for (std::size_t begin = 0, end = 1; end <= words.size(); ++end) {
        if (end < words.size() && !ends_sentence(words[end - 1], words[end]) &&
            words[end].start - words[end - 1].end < kPauseThatEndsSegment)
            continue;
        divide_sentence(words.subspan(begin, end - begin), lengths);
        begin = end;
    }
    return lengths;
}

}  // namespace vinostream
