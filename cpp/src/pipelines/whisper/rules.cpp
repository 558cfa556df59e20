#include "pipelines/whisper/rules.hpp"

#include <algorithm>

namespace vinostream {
namespace {

/// Fewer repeated tokens than this are no loop yet: "no, no, no" is speech.
constexpr std::size_t kLeastRepeated = 12;
/// Nobody speaks a token in less than this many encoder frames of 20 ms.
constexpr std::size_t kFramesPerToken = 2;

/// Whether most of the last `count` tokens were heard well after their twins, `period` tokens before them.
bool focus_moves_on(std::size_t size, std::size_t count, std::size_t period, const Focus& focus) {
    std::size_t moved = 0;
    for (std::size_t i = size - count; i < size; ++i) moved += focus(i) >= focus(i - period) + period * kFramesPerToken;
    return 3 * moved >= 2 * count;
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
        if (repeated < kLeastRepeated || static_cast<double>(repeated + period) <= ratio * static_cast<double>(period))
            continue;
        if (focus_moves_on(size, kLeastRepeated, period, focus)) return std::nullopt;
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
