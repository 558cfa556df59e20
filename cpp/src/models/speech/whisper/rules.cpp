#include "models/speech/whisper/rules.hpp"

#include <algorithm>

namespace vinostream {
namespace {

/// Fewer repeated tokens than this are no loop yet: "no, no, no" is speech.
constexpr std::size_t kLeastRepeated = 12;
/// Nobody speaks a token in less than this many encoder frames of 20 ms.
constexpr std::size_t kFramesPerToken = 2;

/// How many of the last tokens were heard at least `frames` after their twins, `period` tokens before them.
std::size_t count_moved(std::size_t size, std::size_t period, std::size_t frames, const Focus& focus) {
    std::size_t moved = 0;
    for (std::size_t i = size - kLeastRepeated; i < size; ++i) moved += focus(i) >= focus(i - period) + frames;
    return moved;
}

}  // namespace

TextOnly::TextOnly(const WhisperVocabulary& vocabulary, std::size_t start)
    : suppressed_(vocabulary.suppressed),
      suppressed_at_start_(vocabulary.suppressed_at_start),
      end_of_text_(vocabulary.end_of_text),
      start_(start) {}

void TextOnly::apply(const History& history, std::span<float> logits) {
    std::ranges::fill(logits.subspan(end_of_text_ + 1), kRuledOut);
    for (const Token token : suppressed_) logits[token] = kRuledOut;
    if (history.tokens.size() > start_) return;
    for (const Token token : suppressed_at_start_) logits[token] = kRuledOut;
}

std::optional<std::size_t> find_loop(std::span<const Token> text, double ratio, const Focus& focus) {
    const std::size_t size = text.size();
    for (std::size_t period = 1; period < size; ++period) {
        std::size_t repeated = 0;
        while (repeated + period < size && text[size - 1 - repeated] == text[size - 1 - repeated - period]) ++repeated;
        if (repeated < kLeastRepeated) continue;
        const bool often = static_cast<double>(repeated + period) > ratio * static_cast<double>(period);
        const std::size_t moved = count_moved(size, period, period * kFramesPerToken, focus);
        if (3 * moved >= (often ? 2 : 1) * kLeastRepeated) return std::nullopt;
        return size - repeated;
    }
    return std::nullopt;
}

void EndLoops::apply(const History& history, std::span<float> logits) {
    if (!find_loop(history.tokens.subspan(start_), ratio_, focus_)) return;
    std::ranges::fill(logits, kRuledOut);
    logits[end_of_text_] = 0;
}

}  // namespace vinostream
