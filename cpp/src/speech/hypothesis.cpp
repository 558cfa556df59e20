#include "speech/hypothesis.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace vinostream {

std::string Omission::message(double offset) const {
    std::ostringstream text;
    text << std::fixed << std::setprecision(1) << "the speech from " << offset + start << " s to " << offset + end
         << " s has no text: " << reason;
    return text.str();
}

void Hypothesis::append(const Hypothesis& next) {
    words.insert(words.end(), next.words.begin(), next.words.end());
    omissions.insert(omissions.end(), next.omissions.begin(), next.omissions.end());
    capped |= next.capped;
    prompt_tokens += next.prompt_tokens;
}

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

Segment make_segment(std::span<const TimedWord> words, bool with_words) {
    const Origin& origin = words.front().origin;
    Segment segment{.start = words.front().start,
                    .end = words.back().end,
                    .tokens = tokens_of(words),
                    .language = origin.language,
                    .avg_logprob = mean(log_probs_of(words)),
                    .no_speech_prob = origin.no_speech_prob,
                    .temperature = origin.temperature,
                    .model = origin.model};
    for (const TimedWord& word : words) {
        segment.text += word.text;
        if (with_words) segment.words.push_back({word.start, word.end, word.text, word.probability()});
    }
    return segment;
}

}  // namespace vinostream
