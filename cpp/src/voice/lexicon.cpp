#include "voice/lexicon.hpp"

#include <algorithm>
#include <stdexcept>

#include "text/nfc.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kLongestEntry = 400;  // bytes

std::u32string lexicon_key(std::string_view written, bool keeps_case) {
    std::u32string key = decomposed(written);
    std::ranges::replace(key, U'’', U'\'');
    if (!keeps_case) std::ranges::transform(key, key.begin(), small_letter);
    return key;
}

}  // namespace

char32_t small_letter(char32_t code) {
    const auto is_within = [=](char32_t first, char32_t last) { return code >= first && code <= last; };
    if (is_within(U'A', U'Z') || is_within(U'À', U'Þ') || is_within(U'Α', U'Ω') || is_within(U'А', U'Я'))
        return code == U'×' ? code : code + 32;
    if (is_within(U'Ѐ', U'Џ')) return code + 80;
    return std::u32string_view(U"ĐŁŒҐ").find(code) == std::u32string_view::npos ? code : code + 1;
}

Lexicon::Lexicon(const std::map<std::string, std::string>& pronunciations) {
    static const Regex spaces(R"([\s\p{Cc}]+)"), margins(R"(^ | $)"), small(R"(\p{Ll})");
    for (const auto& [given_word, given_sound] : pronunciations) {
        if (!utf8::is_valid(given_word) || !utf8::is_valid(given_sound))
            throw std::invalid_argument("pronunciations must be valid UTF-8");
        const std::string word = margins.replace(spaces.replace(given_word, " "), "");
        std::string sound = margins.replace(spaces.replace(given_sound, " "), "");
        const auto fail = [&](const std::string& cause) {
            throw std::invalid_argument("pronunciations: '" + utf8::repair(word.substr(0, 50)) + "' " + cause);
        };
        if (word.empty()) fail("is no word");
        if (std::max(word.size(), sound.size()) > kLongestEntry)
            fail("has more than " + std::to_string(kLongestEntry) + " bytes on one side");
        if (sound.starts_with('/') != sound.ends_with('/')) fail("needs a slash at both ends of its phonemes");
        if (sound.find_first_not_of("/ ") == sound.npos) fail("has nothing to be said for it");
        if (sound.starts_with('/')) {
            const std::u32string phonemes = utf8::decode(std::string_view(sound).substr(1, sound.size() - 2));
            sound.clear();
            for (const char32_t code : phonemes) {
                if (code > 0xFFFD) fail("has a character that is no phoneme");
                utf8::append(sound, kGivenPhonemes + code);
            }
        }
        entries_[lexicon_key(word, !small.finds(word))] = std::move(sound);
        longest_ = std::max(longest_, lexicon_key(word, true).size());
    }
}

void Lexicon::apply(PhraseText& text) const {
    // Scripts without spaces may have a word's end after any character.
    static const Regex unit(
        R"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}\p{N}]+(?:['’](?!s\b)\p{L}+)*|(?s:.))");
    if (entries_.empty()) return;
    const std::vector<std::string_view> units = unit.find_all(text.text());
    for (std::size_t first = 0, next = 1; first < units.size(); first = next++) {
        const std::string* sound = nullptr;
        for (std::size_t last = first; last < std::min(units.size(), first + longest_); ++last) {
            const std::string_view written(units[first].data(), units[last].data() + units[last].size());
            auto entry = entries_.find(lexicon_key(written, true));
            if (entry == entries_.end()) entry = entries_.find(lexicon_key(written, false));
            if (entry != entries_.end()) sound = &entry->second, next = last + 1;
        }
        sound ? text.say(*sound, units[next - 1]) : text.keep(units[first]);
    }
    text.commit();
}

}  // namespace vinostream
