#pragma once

#include "speech/hypothesis.hpp"
#include "vinostream/live_transcriber.hpp"

namespace vinostream {

/// LocalAgreement-2 (Liu and others, 2020): of guesses at growing audio, it commits the words on which two in a row
/// agree. A model that was trained on whole utterances changes its mind about the last words, but seldom twice.
class LocalAgreement {
public:
    explicit LocalAgreement(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

    /// The committed words whose audio is still in use. Every guess begins with them. The last one's punctuation waits
    /// for the word after it.
    std::vector<TimedWord> prefix() const;
    /// When the last word that was committed ends.
    double committed_until() const { return committed_until_; }
    bool has_tentative() const { return words_ < last_.words.size(); }

    /// Takes the next guess. Of its words that end by `settled`, it commits those that the last guess had too, and
    /// those that end by `overdue`.
    void update(Hypothesis guess, double settled, double overdue = 0);
    /// Commits all of the last guess.
    void commit_all() { words_ = last_.words.size(); }
    /// The new text as far as each end of a sentence in it. The first word after `overdue` begins one in any case.
    /// `news` or `finish` must follow, with the rest.
    std::vector<LiveEvent> ended_sentences(double overdue);
    /// The text that was committed since the last call, and the tentative text after it.
    LiveEvent news();
    /// The rest of the last guess, with the warnings of the turn. The next guess starts afresh.
    LiveEvent finish();
    /// Forgets the first so many committed words.
    void forget(std::size_t count);

private:
    LiveEvent take_text(std::size_t stable_tokens);

    const Tokenizer tokenizer_;
    Hypothesis last_;
    /// How much of `last_` is committed, and how much of that has gone out.
    std::size_t words_ = 0, words_out_ = 0, tokens_out_ = 0;
    double committed_until_ = 0;
    /// Speech that committed words have passed by.
    std::vector<Omission> lost_;
};

}  // namespace vinostream
