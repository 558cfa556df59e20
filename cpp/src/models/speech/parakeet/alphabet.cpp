#include "models/speech/parakeet/alphabet.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "text/lowercase.hpp"
#include "text/utf8.hpp"

namespace vinostream::parakeet {
namespace {

constexpr float kForeignLetter = -5;

/// The lower-case letters of each language. Those in the Latin script have a to z besides.
// clang-format off
const std::map<std::string, std::u32string_view> kAlphabets = {
    {"bg", U"абвгдежзийклмнопрстуфхцчшщъьюя"}, {"cs", U"áčďéěíňóřšťúůýž"}, {"da", U"æøåé"}, {"de", U"äöüß"},
    {"el", U"αβγδεζηθικλμνξοπρστυφχψωάέήίόύώϊ"}, {"en", U""}, {"es", U"áéíñóúü¿¡"}, {"et", U"äõöüšž"}, {"fi", U"äöåšž"},
    {"fr", U"àâæçéèêëîïôœùûü"}, {"hr", U"čćđšž"}, {"hu", U"áéíóöőúüű"}, {"it", U"àèéìòù"}, {"lt", U"ąčęėįšųūž"},
    {"lv", U"āčēģīķļņšūž"}, {"mt", U"àèìòùċġħż"}, {"nl", U"áéèëïóöü"}, {"pl", U"ąćęłńóśźż"}, {"pt", U"áâãàçéêíóôõú"},
    {"ro", U"ăâîșț"}, {"ru", U"абвгдежзийклмнопрстуфхцчшщъыьэюя"}, {"sk", U"áäčďéíĺľňóôŕšťúýž"}, {"sl", U"čšž"},
    {"sv", U"åäöé"}, {"uk", U"абвгґдеєжзиіїйклмнопрстуфхцчшщьюя"},
};
// clang-format on

enum class Script { none, latin, greek, cyrillic };

Script script_of(char32_t c) {
    if ((c >= U'a' && c <= U'z') || c == U'¿' || c == U'¡' || (c >= U'À' && c < 0x250)) return Script::latin;
    if (c >= 0x370 && c < 0x400) return Script::greek;
    return c >= 0x400 && c < 0x530 ? Script::cyrillic : Script::none;
}

}  // namespace

std::vector<std::string> trained_languages() {
    std::vector<std::string> codes;
    for (const auto& [code, letters] : kAlphabets) codes.push_back(code);
    return codes;
}

std::vector<std::string> spelled_languages() {
    std::vector<std::string> codes = trained_languages();
    std::erase(codes, "el");
    return codes;
}

std::vector<float> letter_biases(const Tokenizer& tokenizer, std::span<const std::string> languages) {
    std::u32string letters;
    for (const std::string& code : languages) {
        if (!kAlphabets.contains(code)) return {};
        const std::u32string_view own = kAlphabets.at(code);
        letters += own;
        if (own.empty() || script_of(own.front()) == Script::latin) letters += U"abcdefghijklmnopqrstuvwxyz";
    }
    std::vector<float> biases(letters.empty() ? 0 : tokenizer.get_vocab_size());
    for (Token token = 0; std::cmp_less(token, biases.size()); ++token) {
        if (tokenizer.is_special(token)) continue;
        for (const char32_t c : utf8::decode(to_lowercase(utf8::repair(tokenizer.token_bytes(token))))) {
            const Script script = script_of(c);
            if (script == Script::none || letters.find(c) != std::u32string::npos) continue;
            const bool may_occur = script == Script::latin || std::ranges::count(letters, script, script_of) > 0;
            biases[token] = std::min(biases[token], may_occur ? kForeignLetter : -INFINITY);
        }
    }
    return biases;
}

std::optional<Token> spare_letter(const Tokenizer& tokenizer, std::string_view text) {
    const std::u32string characters = utf8::decode(text);
    const auto count = [&](Script script) { return std::ranges::count(characters, script, script_of); };
    if (count(Script::cyrillic) > count(Script::latin)) return tokenizer.find_token("е");
    if (count(Script::greek) > count(Script::latin)) return tokenizer.find_token("σ");
    return std::nullopt;
}

}  // namespace vinostream::parakeet
