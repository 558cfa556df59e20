#include "speech/words.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "text/utf8.hpp"

namespace vinostream {
namespace {

bool is_letter(char32_t c) {
    if (c < 0x80) return std::isalnum(static_cast<int>(c)) != 0;
    return std::u32string_view(U"\u00A0¡«»¿،؟।‐–—‘’‚“”„…‹›\u202F\u3000、。〈〉《》「」『』【】！（），．：；？")
               .find(c) == std::u32string_view::npos;
}

bool opens(char32_t c) {
    return std::u32string_view(U"\"'([{-#$¡«¿‘‚“„‹〈《「『【（").find(c) != std::u32string_view::npos;
}

/// Thai, Lao, Tibetan, Burmese, Khmer, kana and Han are written without spaces.
bool is_unspaced(char32_t c) {
    return (c >= 0x0E00 && c < 0x10A0) || (c >= 0x1780 && c < 0x1800) || (c >= 0x3040 && c < 0x3100) ||
           (c >= 0x3400 && c < 0xA000) || (c >= 0xF900 && c < 0xFB00) || c >= 0x20000;
}

/// The vowel signs and tone marks of those scripts, and the kana that only modify the one before.
bool is_mark(char32_t c) {
    const char32_t thai = c >= 0x0E80 && c < 0x0F00 ? c - 0x80 : c;  // Lao is laid out like Thai
    return (thai >= 0x0E30 && thai <= 0x0E3C) || (thai >= 0x0E47 && thai <= 0x0E4E) || (c >= 0x0F71 && c <= 0x0FBC) ||
           (c >= 0x102B && c <= 0x103E) || (c >= 0x17B6 && c <= 0x17D3) ||
           std::u32string_view(U"ーっゃゅょッャュョァィゥェォ").find(c) != std::u32string_view::npos;
}

/// Whether `piece` begins a new word after `word`. Neither is empty.
bool starts_word(std::u32string_view word, std::u32string_view piece) {
    if (std::ranges::none_of(word, is_letter)) return false;
    if (piece.front() == U' ') return piece.size() == 1 || opens(piece[1]) || std::ranges::any_of(piece, is_letter);
    if (!is_letter(piece.front())) return piece.front() >= 0x3000 && opens(piece.front());
    return !is_mark(piece.front()) && (is_unspaced(piece.front()) || is_unspaced(word.back()) ||
                                       (word.back() >= 0x3000 && !is_letter(word.back())));
}

}  // namespace

float mean(std::span<const float> log_probs) {
    return std::accumulate(log_probs.begin(), log_probs.end(), 0.0F) /
           static_cast<float>(std::max<std::size_t>(log_probs.size(), 1));
}

float TimedWord::probability() const {
    std::span<const float> letters = log_probs;
    if (end_of_letters > 0) letters = letters.first(end_of_letters).subspan(first_letter);
    return std::exp(mean(letters));
}

std::vector<TimedWord> split_words(const Tokenizer& tokenizer, std::span<const Token> tokens,
                                   std::span<const float> log_probs) {
    const auto continues_character = [&](Token token) {
        const std::string_view bytes = tokenizer.token_bytes(token);
        return bytes.empty() || utf8::is_continuation(bytes.front());
    };
    std::vector<TimedWord> words;
    for (std::size_t begin = 0, end = 1; begin < tokens.size(); begin = end++) {
        while (end < tokens.size() && continues_character(tokens[end])) ++end;
        const std::string text = tokenizer.decode(tokens.subspan(begin, end - begin));
        const std::u32string piece = utf8::decode(text);
        if (words.empty() || (!piece.empty() && starts_word(utf8::decode(words.back().text), piece)))
            words.emplace_back();

        TimedWord& word = words.back();
        if (std::ranges::any_of(piece, is_letter)) {
            if (word.end_of_letters == 0) word.first_letter = word.tokens.size();
            word.end_of_letters = word.tokens.size() + (end - begin);
        }
        word.text += text;
        word.tokens.insert(word.tokens.end(), tokens.begin() + begin, tokens.begin() + end);
        word.log_probs.insert(word.log_probs.end(), log_probs.begin() + begin, log_probs.begin() + end);
    }
    return words;
}

bool is_number(const TimedWord& word) {
    return std::ranges::count_if(word.text, [](char c) { return c >= '0' && c <= '9'; }) > 1;
}

bool same_word(const TimedWord& a, const TimedWord& b) {
    const auto letters = [](const TimedWord& word) {
        std::u32string kept;
        for (const char32_t c : utf8::decode(word.text))
            if (is_letter(c)) kept.push_back(c >= U'A' && c <= U'Z' ? c + (U'a' - U'A') : c);
        return kept;
    };
    return letters(a) == letters(b);
}

}  // namespace vinostream
