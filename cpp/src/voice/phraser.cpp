#include "voice/phraser.hpp"

#include <algorithm>
#include <utility>

#include "text/nfc.hpp"
#include "text/regex.hpp"
#include "text/utf8.hpp"
#include "voice/english.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kLongestToken = 100;  // characters
/// In bytes. A phrase may end with a clause once it is as long as all before it, whose sound hides the wait for it.
constexpr std::size_t kShortestClause = 30, kLongClause = 150, kLongestPhrase = 300;

bool is_among(char32_t code, std::u32string_view codes) {
    return codes.find(code) != codes.npos;
}

bool is_blank(char32_t code) {
    return (code >= 0x2000 && code <= 0x200B) ||
           is_among(code, U" \t\n\v\f\r\u0085\u00A0\u2028\u2029\u202F\u3000\uFEFF");
}

/// The pause for the marks that follow a word.
char pause_of(std::string_view marks) {
    static const std::pair<char, std::u32string_view> kPauses[] = {
        {'?', U"?？؟"}, {'!', U"!！"}, {';', U";；؛"}, {':', U":："}, {',', U",，、،—–-"}, {'.', U".。…।"}};
    const std::u32string codes = decomposed(marks);
    for (const auto& [pause, signs] : kPauses)
        if (codes.find_first_of(signs) != codes.npos) return pause;
    return 0;
}

/// Whether a full stop after this leaves the sentence open.
bool is_abbreviation(std::string_view word, bool is_english) {
    static const Regex abbreviation(
        R"((^|[^\p{L}\p{N}'’.°])(\p{Lu}|(\p{L}\.)+\p{L}|Mrs?|Ms|Mme|Mlle|Dra?|Prof|Sra?|St|Mt|Nr|Fig|Gen|Rev|Sen|Lt|)"
        R"(Capt|Sgt|vs|cf|ca|approx|bzw|vgl)$)"),
        ordinal(R"(^\d\d?$)");
    return abbreviation.finds(word) || (!is_english && ordinal.finds(word));
}

}  // namespace

bool Phraser::has_phrase() {
    while (ready_.empty()) {
        if (const auto token = next_token()) {
            add(*token);
        } else {
            if (flushes_.empty()) return false;
            flushes_.pop_front();
            end_phrase('.');
        }
    }
    return true;
}

Phrase Phraser::take() {
    Phrase phrase = std::move(ready_.front());
    ready_.pop_front();
    return phrase;
}

/// A token ends at a space, or with a mark that needs none after it.
std::optional<std::string_view> Phraser::next_token() {
    const std::string_view text = std::string_view(text_).substr(0, flushes_.empty() ? text_.size() : flushes_.front());
    std::size_t end = position_;
    bool is_whole = false;
    for (std::size_t characters = 0; end < text.size() && !is_whole;) {
        const utf8::Character character = utf8::read(text.substr(end));
        if (!is_blank(character.code)) {
            end += character.size;
            is_whole = ++characters == kLongestToken || is_among(character.code, U"—。，、！？；：");
        } else if (characters > 0) {
            is_whole = true;
        } else {
            newlines_ += character.code == '\n';
            position_ = end += character.size;
        }
    }
    if (end == position_ || (!is_whole && flushes_.empty())) return std::nullopt;
    const std::size_t begin = std::exchange(position_, end);
    return text.substr(begin, end - begin);
}

void Phraser::add(std::string_view token) {
    static const Regex closing_marks(R"([-\s.,;:!?…—–。，、！？；：؟؛،।"'”’»)}」）]+$)"), opening_marks(R"(^[\s,]+)"),
        speakable(R"([\p{L}\p{N}\p{S}&%#@*/])");
    const auto [plain, is_new_block] = markdown_.strip(token, std::exchange(newlines_, 0));
    if (is_new_block) end_phrase('.');

    const std::string word = closing_marks.replace(plain, "");
    const std::string marks = plain.substr(word.size());
    const bool is_shortened = marks == "." && is_abbreviation(word, is_english_);
    const char pause = is_shortened ? char{0} : pause_of(marks);
    if (speakable.finds(word)) {
        if (is_english_ && earlier_size_ < kShortestClause && may_break_before(word, open_.size())) end_phrase(',');
        open_.push_back({position_ - token.size(), position_,
                         to_nfc(opening_marks.replace(is_shortened ? plain : word, "")), pause});
        open_size_ += word.size() + 1;
    } else if (pause && !open_.empty()) {
        open_.back().pause = pause;
    }

    const std::size_t enough = earlier_size_ ? std::clamp(earlier_size_, kShortestClause, kLongClause) : 0;
    if (is_among(pause, U".!?") || (pause && open_size_ >= enough) || open_size_ >= kLongestPhrase) end_phrase(',');
}

/// `pause` is for a last word that has none.
void Phraser::end_phrase(char pause) {
    if (open_.empty()) return;
    if (!open_.back().pause) open_.back().pause = pause;
    if (is_english_) spell_out_symbols(open_);
    ready_.push_back(std::exchange(open_, {}));
    earlier_size_ += std::exchange(open_size_, 0);
}

}  // namespace vinostream
