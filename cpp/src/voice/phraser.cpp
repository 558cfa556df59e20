#include "voice/phraser.hpp"

#include <algorithm>
#include <cctype>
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
/// The first ends here even without a place to draw breath, since a voice may have to make all of it before any sounds.
constexpr std::size_t kLongestFirstPhrase = 100;
/// In seconds, for each kind of `Break`.
constexpr double kSilences[] = {0, 0, 0.5, 0.7, 1.1};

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

/// Whether a full stop after this leaves the sentence open, in a language other than English.
bool is_abbreviation(std::string_view word) {
    static const Regex abbreviation(
        R"((^|[^\p{L}\p{N}'’.°])(\p{Lu}|(\p{L}\.)+\p{L}|Mrs?|Ms|Mme|Mlle|Dra?|Prof|Sra?|St|Mt|Nr|Fig|Gen|Rev|Sen|Lt|)"
        R"(Capt|Sgt|vs|cf|ca|approx|bzw|vgl)$|^\d\d?$)");
    return abbreviation.finds(word);
}

/// A digit takes as long to say as several letters.
std::size_t spoken_size(std::string_view word) {
    return word.size() + 1 + 5 * std::ranges::count_if(word, [](char byte) { return byte >= '0' && byte <= '9'; });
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
    PhraseText text(phrase);
    options_.lexicon.apply(text);
    if (options_.is_english) english::normalize(text);
    text.copy_to(phrase);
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
            // A line may end with LF, CR LF or CR.
            const bool is_second = character.code == '\n' && end > 0 && text[end - 1] == '\r';
            newlines_ += is_among(character.code, U"\f\u2029") ? 2 : is_among(character.code, U"\r\n") && !is_second;
            follows_space_ = true;
            position_ = end += character.size;
        }
    }
    if (end == position_ || (!is_whole && flushes_.empty())) return std::nullopt;
    const std::size_t begin = std::exchange(position_, end);
    return text.substr(begin, end - begin);
}

void Phraser::add(std::string_view token) {
    static const Regex closing_marks(R"([-\s.,;:!?…—–。，、！？；：؟؛،।"'”’»)}」）]+$)"), opening_marks(R"(^[\s,]+)"),
        unprintable(R"([\p{Cc}\x{100000}-\x{10FFFF}])"), soft_hyphen(R"(\x{AD})"),
        speakable(R"([\p{L}\p{N}\p{S}&%#@*/§¶‰])"), number(R"((\d|\d ?[ap]\.?m\.?|\d ?[AP]M|\d%)$)");
    const std::size_t newlines = std::exchange(newlines_, 0);
    const auto [marked, before] =
        options_.is_markdown ? markdown_.strip(token, newlines, std::exchange(follows_space_, false))
                             : MarkdownFilter::Plain{std::string(token), newlines > 1 ? Break::paragraph : Break::none};
    if (before != Break::none) end_phrase('.'), in_quotes_ = false;
    break_ = std::max(break_, before);

    const std::string plain = soft_hyphen.replace(unprintable.replace(marked, " "), "");
    const std::string word = closing_marks.replace(plain, ""), marks = plain.substr(word.size());
    const char mark = pause_of(marks);
    if (speakable.finds(word)) {
        if (open_mark_) settle_mark(plain);
        add_word(token, to_nfc(opening_marks.replace(word, "")), marks);
    } else if (mark && !open_.empty()) {
        if (open_mark_) settle_mark(plain);
        if (open_.empty()) return;
        const bool may_be_range = options_.is_english && (plain == "-" || plain == "–") && !open_.back().pause;
        may_be_range&& number.finds(last_words()) ? void(open_mark_ = '-') : pause(mark);
    }
    if (const std::size_t quote = plain.rfind('"'); quote != plain.npos) in_quotes_ = quote < word.size();
}

void Phraser::add_word(std::string_view token, const std::string& word, const std::string& marks) {
    static const Regex bare_number(R"(^[\d./'½¼¾]*[\d½¼¾]$)");
    const bool is_urgent = earlier_size_ < kShortestClause || open_size_ > 3 * earlier_size_;
    if (is_urgent && options_.is_english && english::may_break_before(word, open_.size())) end_phrase(',');
    // A word that has a number before it may be its unit.
    if (open_size_ >= std::clamp(5 * earlier_size_, kLongestFirstPhrase, kLongestPhrase) &&
        (!std::isdigit(static_cast<unsigned char>(open_.back().spoken.back())) || open_size_ >= 2 * kLongestPhrase))
        end_phrase(',');

    const bool is_inches = options_.is_english && !in_quotes_ && marks.starts_with('"') && bare_number.finds(word);
    open_.push_back({position_ - token.size(), position_, is_inches ? word + '"' : word, 0,
                     kSilences[static_cast<int>(std::exchange(break_, Break::none))]});
    open_size_ += spoken_size(word);
    if (marks == "." && !options_.is_english && is_abbreviation(word))
        open_.back().spoken += '.';
    else if (marks == "." && options_.is_english && english::may_be_shortened(last_words()))
        open_mark_ = '.';
    else if (const char mark = pause_of(marks))
        pause(mark);
}

std::string Phraser::last_words() const {
    return (open_.size() > 1 ? open_[open_.size() - 2].spoken + " " : "") + open_.back().spoken;
}

void Phraser::settle_mark(std::string_view next_word) {
    static const Regex number(R"(^\p{Sc}?\d)");
    if (std::exchange(open_mark_, 0) == '.')
        english::sentence_goes_on(last_words(), next_word) ? void(open_.back().spoken += '.') : pause('.');
    else
        number.finds(next_word) ? void(open_.back().spoken += " -") : pause(',');
}

void Phraser::pause(char mark) {
    open_.back().pause = mark;
    const std::size_t enough = earlier_size_ ? std::clamp(earlier_size_, kShortestClause, kLongClause) : 0;
    if (is_among(mark, U".!?") || open_size_ >= enough) end_phrase(mark);
}

/// `pause` is for a last word that has none.
void Phraser::end_phrase(char pause) {
    open_mark_ = 0;
    if (open_.empty()) return;
    if (!open_.back().pause) open_.back().pause = pause;
    ready_.push_back(std::exchange(open_, {}));
    earlier_size_ += std::exchange(open_size_, 0);
}

}  // namespace vinostream
