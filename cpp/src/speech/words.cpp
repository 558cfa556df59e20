#include "speech/words.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "media/pauses.hpp"

namespace vinostream {
namespace {

/// How far from the peak of its attention a token can reach. Without a limit, one would take all that the model skips.
constexpr std::size_t kTokenReach = 50;
/// The first and last word of a phrase take this much voice that no word has claimed.
constexpr std::size_t kEdgeReach = 45;
/// 25 dB.
constexpr float kWordRange = 3e-3F;
constexpr double kShortestWord = 0.02;

bool is_continuation(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

/// `text` is valid UTF-8.
std::u32string code_points(std::string_view text) {
    std::u32string points;
    for (const char byte : text) {
        const auto value = static_cast<unsigned char>(byte);
        if (is_continuation(byte)) {
            points.back() = points.back() << 6 | (value & 0x3F);
        } else {
            points.push_back(value & (value < 0x80 ? 0x7F : value < 0xE0 ? 0x1F : value < 0xF0 ? 0x0F : 0x07));
        }
    }
    return points;
}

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

/// The phrase that overlaps most with `frames`, or else the nearest.
std::size_t phrase_of(FrameRange frames, std::span<const FrameRange> phrases, std::size_t first) {
    const auto overlap = [&](FrameRange phrase) {
        return static_cast<std::ptrdiff_t>(std::min(frames.end, phrase.end) - std::max(frames.begin, phrase.begin));
    };
    return static_cast<std::size_t>(std::ranges::max_element(phrases.subspan(first), {}, overlap) - phrases.begin());
}

/// Next to a pause, what is far fainter than the word itself is the room or a breath.
FrameRange without_faint_edges(const Clip& clip, FrameRange frames, bool at_begin, bool at_end) {
    float faint = 0;
    for (std::size_t i = frames.begin; i < frames.end; ++i)
        faint = std::max(faint, clip.frames[i].total_power() * kWordRange);
    while (at_begin && frames.begin < frames.end && clip.frames[frames.begin].total_power() < faint) ++frames.begin;
    while (at_end && frames.begin < frames.end && clip.frames[frames.end - 1].total_power() < faint) --frames.end;
    return frames;
}

/// The longer side of `frames`, if a silence was cut out of them.
FrameRange unbroken_part(const Clip& clip, FrameRange frames) {
    for (std::size_t i = frames.begin + 1; i < frames.end; ++i) {
        if (clip.frames[i].index == clip.frames[i - 1].index + 1) continue;
        if (i - frames.begin > frames.end - i) return {frames.begin, i};
        frames.begin = i;
    }
    return frames;
}

/// Moves times as little as it takes to put the words in order between `start` and `end`.
void put_in_order(std::span<TimedWord> words, double start, double end) {
    const double shortest = std::min(kShortestWord, (end - start) / static_cast<double>(words.size() + 1));
    for (TimedWord& word : words) {
        word.start = std::max(word.start, start);
        start = word.end = std::max(word.end, word.start + shortest);
    }
    for (auto word = words.rbegin(); word != words.rend() && word->end > end; ++word) {
        word->end = end;
        end = word->start = std::min(word->start, word->end - shortest);
    }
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
        return bytes.empty() || is_continuation(bytes.front());
    };
    std::vector<TimedWord> words;
    for (std::size_t begin = 0, end = 1; begin < tokens.size(); begin = end++) {
        while (end < tokens.size() && continues_character(tokens[end])) ++end;
        const std::string text = tokenizer.decode(tokens.subspan(begin, end - begin));
        const std::u32string piece = code_points(text);
        if (words.empty() || (!piece.empty() && starts_word(code_points(words.back().text), piece)))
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

void time_words(std::span<TimedWord> words, std::span<const TokenTime> times, const Clip& clip) {
    std::vector<FrameRange> phrases = find_phrases(clip.frames);
    if (phrases.empty()) phrases.push_back({0, clip.size()});
    std::vector<FrameRange> heard;
    std::vector<std::size_t> homes, last_homes;  // the phrases in which each word begins and ends
    for (const TimedWord& word : words) {
        const TokenTime &first = times[word.first_letter],
                        &last = times[std::max<std::size_t>(word.end_of_letters, 1) - 1];
        times = times.subspan(word.tokens.size());
        const FrameRange frames{std::max(first.frames.begin, first.peak - std::min(first.peak, kTokenReach)),
                                std::min(last.frames.end, last.peak + kTokenReach)};
        heard.push_back(frames);
        const auto home = [&](const TokenTime& from, const TokenTime& to, std::size_t earliest) {
            return phrase_of({from.peak - std::min<std::size_t>(from.peak, 5), to.peak + 5}, phrases, earliest);
        };
        const bool may_pause = is_number(word);
        homes.push_back(home(first, may_pause ? first : last, homes.empty() ? 0 : last_homes.back()));
        last_homes.push_back(may_pause ? home(last, last, homes.back()) : homes.back());
    }

    for (std::size_t i = 0; i < words.size(); ++i) {
        const FrameRange phrase{phrases[homes[i]].begin, phrases[last_homes[i]].end};
        FrameRange frames = heard[i];
        // A word that lies far from any voice was spoken too softly for us to find, and keeps its place.
        if (frames.end + kEdgeReach > phrase.begin && frames.begin < phrase.end + kEdgeReach) {
            const bool opening = i == 0 || last_homes[i - 1] != homes[i];
            const bool closing = i + 1 == words.size() || homes[i + 1] != last_homes[i];
            if (opening && frames.begin < phrase.begin + kEdgeReach) frames.begin = phrase.begin;
            if (closing && frames.end + kEdgeReach > phrase.end) frames.end = phrase.end;
            frames.begin = std::clamp(frames.begin, phrase.begin, phrase.end - 1);
            frames.end = std::min(frames.end, phrase.end);
            frames = without_faint_edges(clip, frames, opening, closing);
        }
        frames.begin = std::min(frames.begin, clip.size() - 1);
        frames.end = std::clamp(frames.end, frames.begin + 1, clip.size());
        if (homes[i] == last_homes[i]) frames = unbroken_part(clip, frames);
        words[i].start = clip.start_of(frames.begin);
        words[i].end = clip.end_of(frames.end - 1);
    }
    put_in_order(words, clip.start_of(0), clip.end_of(clip.size() - 1));
}

bool is_number(const TimedWord& word) {
    return std::ranges::count_if(word.text, [](char c) { return c >= '0' && c <= '9'; }) > 1;
}

bool same_word(const TimedWord& a, const TimedWord& b) {
    const auto letters = [](const TimedWord& word) {
        std::u32string kept;
        for (const char32_t c : code_points(word.text))
            if (is_letter(c)) kept.push_back(c >= U'A' && c <= U'Z' ? c + (U'a' - U'A') : c);
        return kept;
    };
    return letters(a) == letters(b);
}

}  // namespace vinostream
