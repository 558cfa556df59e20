#include "speech/words.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>

#include "text/lowercase.hpp"
#include "text/nfc.hpp"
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

bool is_space(char32_t c) {
    return c <= U' ' || c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
           c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

/// Unlike an accent, an apostrophe, a sign of layout, a symbol or an emoji.
bool is_pronounced(char32_t c) {
    return c != U'\'' && c != 0xAD && c != 0x2BC && (c < 0x300 || c >= 0x370) && (c < 0x2000 || c >= 0x2C00) &&
           (c < 0xFE00 || c >= 0xFE10) && (c < 0x1F000 || c >= 0x20000) && c != 0x3099 && c != 0x309A;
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

std::vector<std::string> split_text(std::string_view text) {
    const std::u32string all = utf8::decode(text);
    std::vector<std::string> words;
    std::u32string word;
    for (auto at = all.begin(), first = at; (first = std::find_if_not(at, all.end(), is_space)) != all.end();) {
        const bool is_line = std::any_of(at, first, [](char32_t c) { return c == U'\n' || c == U'\r'; });
        const std::u32string piece = first == at
                                         ? std::u32string(1, *first)
                                         : U' ' + std::u32string(first, std::find_if(first, all.end(), is_space));
        if (words.empty() || is_line || starts_word(word, piece)) {
            words.emplace_back();
            word.clear();
        }
        // Only its last letter and its last character matter, so a long one costs no more.
        if (is_letter(*first) || word.empty())
            word = *first;
        else
            word = {word.front(), *first};
        for (; at <= first; ++at) utf8::append(words.back(), *at);
    }
    return words;
}

std::vector<std::u32string> comparable_parts(std::string_view word) {
    static constexpr std::array<std::u32string_view, 10> kDigits{U"zero", U"one", U"two",   U"three", U"four",
                                                                 U"five", U"six", U"seven", U"eight", U"nine"};
    const bool is_ascii = std::ranges::all_of(word, [](unsigned char byte) { return byte < 0x80; });
    std::vector<std::u32string> parts;
    bool goes_on = false;
    for (const char32_t c : is_ascii ? utf8::decode(word) : decomposed(to_lowercase(word))) {
        if (!is_letter(c) || !is_pronounced(c)) {
            goes_on = goes_on && !is_pronounced(c) && c != U'—' && c != U'–';
            continue;
        }
        const bool stands_alone = is_syllable({&c, 1});
        if (!goes_on || stands_alone) parts.emplace_back();
        parts.back() += c >= U'A' && c <= U'Z' ? c + (U'a' - U'A') : c;
        goes_on = !stands_alone;
    }
    for (std::u32string& part : parts)
        if (const auto* digit = std::ranges::find(kDigits, part); digit != kDigits.end())
            part = static_cast<char32_t>(U'0' + (digit - kDigits.begin()));
    return parts;
}

bool is_syllable(std::u32string_view part) {
    return part.size() == 1 && ((part[0] >= U'0' && part[0] <= U'9') || is_unspaced(part[0]));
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
