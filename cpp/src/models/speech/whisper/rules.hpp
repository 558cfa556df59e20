#pragma once

#include <functional>
#include <optional>

#include "decoding/logits_processor.hpp"
#include "models/speech/whisper/vocabulary.hpp"

// What Whisper may write, as logits processors. `start` is where the transcript begins in a sequence. That is before
// the end of the prompt if the prompt holds text to go on from.
namespace vinostream {

/// Allows only text and its end. Timestamp tokens would make the model drop the end of a window.
class TextOnly final : public LogitsProcessor {
public:
    TextOnly(const WhisperVocabulary& vocabulary, std::size_t start);
    void apply(const History& history, std::span<float> logits) override;

private:
    std::vector<Token> suppressed_, suppressed_at_start_;
    Token end_of_text_;
    std::size_t start_;
};

/// The encoder frame that the model listened to most when it chose the transcript's token of this index.
using Focus = std::function<std::size_t(std::size_t index)>;

/// If `text` ends in a loop, the length that keeps the looping phrase once. A loop is text that repeats while the
/// model's focus stays put or goes back. A speaker who repeats a phrase moves the focus on, and must do so clearly if
/// the phrase comes more than `ratio` times in a row.
std::optional<std::size_t> find_loop(std::span<const Token> text, double ratio, const Focus& focus);

/// Ends a sequence as soon as it loops.
class EndLoops final : public LogitsProcessor {
public:
    EndLoops(Token end_of_text, std::size_t start, double ratio, Focus focus)
        : end_of_text_(end_of_text), start_(start), ratio_(ratio), focus_(std::move(focus)) {}
    void apply(const History& history, std::span<float> logits) override;

private:
    Token end_of_text_;
    std::size_t start_;
    double ratio_;
    Focus focus_;
};

}  // namespace vinostream
