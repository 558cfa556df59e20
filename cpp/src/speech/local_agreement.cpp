#include "speech/local_agreement.hpp"

#include <algorithm>

#include "speech/sentences.hpp"

namespace vinostream {

std::vector<TimedWord> LocalAgreement::prefix() const {
    std::vector<TimedWord> words(last_.words.begin(), last_.words.begin() + words_);
    if (words.empty()) return words;
    const std::size_t kept = tokens_out_ - tokens_of(std::span(words).first(words_ - 1)).size();
    words.back().tokens.resize(kept);
    words.back().log_probs.resize(kept);
    return words;
}

void LocalAgreement::update(Hypothesis guess, double settled, double overdue) {
    const std::vector<TimedWord>&words = guess.words, &before = last_.words;
    const auto agrees = [&](std::size_t i) {
        return words[i].end <= overdue || (i < before.size() && same_word(words[i], before[i]));
    };
    words_ = std::min(words_, words.size());
    while (words_ < words.size() && words[words_].end <= settled && agrees(words_)) ++words_;
    // Other speech may yet get its words from a later guess.
    const auto is_lost = [&](const Omission& omission) {
        return words_ > 0 && omission.start < words[words_ - 1].start;
    };
    std::ranges::copy_if(guess.omissions, std::back_inserter(lost_), is_lost);
    std::erase_if(guess.omissions, is_lost);
    last_ = std::move(guess);
}

std::vector<LiveEvent> LocalAgreement::ended_sentences(double overdue) {
    std::vector<LiveEvent> events;
    const std::span<const TimedWord> words = std::span(last_.words).first(words_);
    for (words_ = std::max<std::size_t>(words_out_, 1); words_ < words.size(); ++words_)
        if (ends_sentence(words[words_ - 1], words[words_]) || (events.empty() && words[words_].start > overdue))
            events.push_back(take_text(tokens_of(words.first(words_)).size()));
    words_ = words.size();
    return events;
}

LiveEvent LocalAgreement::news() {
    if (words_ == 0) return take_text(0);
    return take_text(tokens_of(std::span(last_.words).first(words_ - 1)).size() +
                     last_.words[words_ - 1].end_of_letters);
}

LiveEvent LocalAgreement::finish() {
    commit_all();
    LiveEvent event = take_text(tokens_of(last_.words).size());
    lost_.insert(lost_.end(), last_.omissions.begin(), last_.omissions.end());
    for (const Omission& omission : std::exchange(lost_, {})) event.warnings.push_back(omission.message());
    last_ = {};
    words_ = words_out_ = tokens_out_ = 0;
    return event;
}

LiveEvent LocalAgreement::take_text(std::size_t stable_tokens) {
    const std::vector<TimedWord>& words = last_.words;
    const std::vector<Token> tokens = tokens_of(words);
    const std::size_t stable = std::max(stable_tokens, tokens_out_);
    LiveEvent event{.stable = tokenizer_.decode(std::span(tokens).first(stable).subspan(tokens_out_)),
                    .tentative = tokenizer_.decode(std::span(tokens).subspan(stable)),
                    .start = committed_until_,
                    .language = words.empty() ? "" : words[std::max<std::size_t>(words_, 1) - 1].origin.language};
    if (words_out_ < (event.stable.empty() ? words.size() : words_))
        event.start = std::max(event.start, words[words_out_].start);
    event.end = words_ > words_out_ ? std::max(event.start, words[words_ - 1].end) : event.start;
    if (!event.stable.empty()) committed_until_ = event.end;
    words_out_ = words_;
    tokens_out_ = stable;
    return event;
}

void LocalAgreement::forget(std::size_t count) {
    tokens_out_ -= std::min(tokens_out_, tokens_of(std::span(last_.words).first(count)).size());
    words_out_ = words_ -= count;
    last_.words.erase(last_.words.begin(), last_.words.begin() + count);
}

}  // namespace vinostream
