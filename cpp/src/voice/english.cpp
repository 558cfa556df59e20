#include "voice/english.hpp"

#include <algorithm>

#include "voice/english_rules.hpp"
#include "voice/english_words.hpp"
#include "voice/numerals.hpp"

namespace vinostream::english {
namespace {

using Groups = Rewriter::Groups;
using Glossary = std::map<std::string_view, std::string_view>;
using namespace numerals;

const std::map<std::string_view, Glossary>& glossaries() {
    static const auto all = [] {
        const Regex entry("([^,]+)=([^,=]+)"), form("[^|]+");
        std::map<std::string_view, Glossary> lists;
        for (const auto& [name, entries] : kGlossaries)
            for (const auto& parts : entry.find_groups(entries))
                for (const std::string_view written : form.find_all(parts[1])) lists[name][written] = parts[2];
        return lists;
    }();
    return all;
}

/// What the glossary lacks stays as it is.
std::string look_up(std::string_view glossary, std::string_view written) {
    const Glossary& entries = glossaries().at(glossary);
    return std::string(entries.contains(written) ? entries.at(written) : written);
}

std::string replaced(std::string text, std::string_view old, std::string_view with) {
    for (std::size_t at = 0; (at = text.find(old, at)) != text.npos; at += with.size())
        text.replace(at, old.size(), with);
    return text;
}

/// Fills in the «lists». Only ASCII's digits count as `\d`.
std::string expanded(std::string_view pattern) {
    std::string result(pattern);
    for (auto part = std::rbegin(kPatternParts); part != std::rend(kPatternParts); ++part)
        result = replaced(result, "«" + std::string(part->name) + "»", "(?:" + std::string(part->entries) + ")");
    for (const auto& [name, entries] : glossaries()) {
        const std::string mention = "«" + std::string(name) + "»";
        if (result.find(mention) == result.npos) continue;
        std::string forms;
        for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry)  // so a form comes before its own start
            forms += (forms.empty() ? "\\Q" : "|\\Q") + std::string(entry->first) + "\\E";
        result = replaced(result, mention, "(?:" + forms + ")");
    }
    return replaced(result, "\\d", "[0-9]");
}

std::string inflected(std::string_view glossary, std::string_view written, bool is_plural) {
    const std::string forms = look_up(glossary, written);
    const std::size_t slash = forms.find('/');
    if (slash != forms.npos) return is_plural ? forms.substr(slash + 1) : forms.substr(0, slash);
    return replaced(forms, "~", is_plural ? "s" : "");
}

std::string count_of(std::string_view number, const std::string& noun) {
    const std::string words = cardinal(number);
    return words + " " + noun + (words == "one" ? "" : "s");
}

/// With full stops between them, espeak-ng names the letters. It takes a lone "A" for the article.
std::string letters(std::string_view word) {
    std::string spelled;
    for (const char byte : word) {
        const bool is_ascii = (byte & 0x80) == 0;
        if (is_ascii && byte != '.' && !spelled.empty()) spelled += '.';
        if (byte != '.') spelled += is_ascii && byte >= 'a' ? static_cast<char>(byte - 'a' + 'A') : byte;
    }
    return spelled == "A" ? "A-" : spelled;
}

/// The hour, the minutes if any, and "am" or "pm" if that follows.
std::string clock(Groups time) {
    const std::string hour = cardinal(time[0]);
    if (!time[1].empty() && time[1] != "00") return hour + (time[1][0] == '0' ? " oh " : " ") + cardinal(time[1]);
    const int value = std::stoi(std::string(time[0]));
    return time.size() > 2 ? hour : value % 24 == 0 ? "midnight" : hour + (value > 12 ? " hundred" : " o'clock");
}

/// The amount, the currency, and any of the groups that may hold a scale.
std::string money(Groups sum, bool is_attribute) {
    const std::string_view amount = sum[0];
    const auto named = [&](std::string_view number) {
        return cardinal(number) + " " + inflected("currency", sum[1], !is_attribute && number != "1");
    };
    for (const std::string_view scale : sum.subspan(2))
        if (!scale.empty())
            return cardinal(amount) + " " + look_up("scale", scale) + " " +
                   inflected("currency", sum[1], !is_attribute);

    const std::string currency = look_up("currency", sum[1]);
    const bool is_sterling = currency == "pound~", has_cents = currency.ends_with("dollar~") || currency == "euro~";
    const std::size_t point = amount.find('.');
    if (point == amount.npos || point + 3 != amount.size() || !(is_sterling || has_cents)) return named(amount);
    const std::string_view whole = amount.substr(0, point), part = amount.substr(point + 1);
    if (part == "00") return named(whole.empty() ? "0" : whole);
    const std::string small =
        is_sterling ? cardinal(part) + (part == "01" ? " penny" : " pence") : count_of(part, "cent");
    return whole.empty() || whole == "0" ? small : named(whole) + " and " + small;
}

/// A fraction and its unit: "half an inch".
std::string share(Groups part) {
    static const Regex vowel("^(?:[aeio]|hour)");
    const std::string unit = inflected("unit", part[2], false);
    return (part[0] == "1" && part[1] == "2" ? "half" : fraction(part[0], part[1]) + " of") +
           (vowel.finds(unit) ? " an " : " a ") + unit;
}

/// Of a page, a mailbox or a file.
std::string address(std::string_view written) {
    static const Regex piece(R"([0-9]+|\p{L}[\p{L}\p{M}]*|.)"),
        unpronounceable("^(?i:[b-df-hj-np-tv-xz]{1,5}|io|ai|uk|eu|us|ca|au|de|edu|py|api|faq|url)$");
    static const Glossary marks{{".", "dot"},   {"/", "slash"}, {"-", "dash"},          {"_", "underscore"},
                                {":", "colon"}, {"#", "hash"},  {"?", "question mark"}, {"~", "tilde"}};
    std::string words;
    for (const std::string_view part : piece.find_all(written)) {
        if (!words.empty()) words += ' ';
        if (part[0] >= '0' && part[0] <= '9')
            words += part.size() == 3 ? digits(part) : paired(part);
        else if (marks.contains(part))
            words += marks.at(part);
        else
            words += unpronounceable.finds(part) ? letters(part) : std::string(part);
    }
    return words;
}

/// Superscripts and subscripts as plain digits.
std::string lowered(std::string_view raised) {
    std::string plain(raised);
    for (const auto& [small, digit] : glossaries().at("small")) plain = replaced(plain, small, digit);
    return plain;
}

/// Reads each run of digits.
std::string each_number(std::string_view text, std::string (*read)(std::string_view), const char* between) {
    static const Regex run("[0-9]+");
    std::string words;
    for (const std::string_view number : run.find_all(text)) words += (words.empty() ? "" : between) + read(number);
    return words;
}

Rewriter::Readers make_readers() {
    const auto of_one = [](auto read) { return [read](Groups in) -> std::string { return read(in[0]); }; };
    Rewriter::Readers readers{
        {"cardinal", of_one(cardinal)},
        {"ordinal", of_one(ordinal)},
        {"digits", of_one(digits)},
        {"paired", of_one(paired)},
        {"decade", of_one(decade)},
        {"letters", of_one(letters)},
        {"address", of_one(address)},
        {"lowered", of_one(lowered)},
        {"clock", clock},
        {"tollfree", [](Groups in) { return in[0] == "800" ? cardinal(in[0]) : digits(in[0]); }},
        {"roman", [](Groups in) { return cardinal(from_roman(in[0])); }},
        {"regnal", [](Groups in) { return ordinal(from_roman(in[0])); }},
        {"romanyear", [](Groups in) { return paired(from_roman(in[0])); }},
        {"shortyear", [](Groups in) { return (in[0][0] == '0' ? "oh " : "") + cardinal(in[0]); }},
        {"monthname",
         [](Groups in) {
             const std::size_t number = std::stoul(std::string(in[0]));
             return look_up("month",
                            std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").substr(3 * number - 3, 3));
         }},
        {"seconds", [](Groups in) { return "and " + count_of(in[0], "second"); }},
        {"duration",
         [](Groups in) {
             return count_of(in[0], "hour") + " " + count_of(in[1], "minute") + " and " + count_of(in[2], "second");
         }},
        {"dialled", [](Groups in) { return (in[0][0] == '+' ? "plus " : "") + each_number(in[0], digits, ", "); }},
        {"version", [](Groups in) { return each_number(in[0], paired, " point "); }},
        {"apart", [](Groups in) { return each_number(in[0], paired, " "); }},
        {"fraction", [](Groups in) { return fraction(in[0], in[1]); }},
        {"part",
         [](Groups in) { return replaced(fraction(in[0], in[1]), in[0] == "1" && in[1] != "8" ? "one " : "~", "a "); }},
        {"share", share},
        {"money", [](Groups in) { return money(in, false); }},
        {"priced", [](Groups in) { return money(in, true); }},
        {"single", [](Groups in) { return inflected("unit", in[0], false); }},
        {"plural", [](Groups in) { return inflected("unit", in[0], true); }},
        {"units", [](Groups in) { return inflected("unit", in[0], in[1] != "1"); }},
        {"abbreviation", [](Groups in) { return look_up("short", look_up("link", in[0])); }},
    };
    for (const auto& glossary : kGlossaries)
        readers.emplace(glossary.name, [name = glossary.name](Groups in) { return look_up(name, in[0]); });
    return readers;
}

/// An abbreviation, and the words after its full stop that continue the sentence.
struct Continuation {
    Regex before, after;
};

const std::vector<Continuation>& continuations() {
    static const auto all = [] {
        constexpr std::pair<const char*, const char*> kPairs[] = {
            {R"(«link»|Mrs?|Ms|Prof|Mme|Mlle)", ""},
            {R"(«label»|«month»(?<!May)|Rs)", R"(#?\d|(?=\w\w)«smallroman»)"},
            {R"(\d*«meridiem»)", R"(\p{Ll}|[-–(]|«day»\b|\p{Lu}{1,3}T\b|Eastern|Central|Pacific)"},
            {R"(St)", R"(«saint»)"},
            {R"((?:(?<![\p{L}0-9] )|(?:\p{Ll}+|«opener») )St|(?!St$)«title»|\p{Lu}|(?:\p{L}\.)+\p{Lu}|v)",
             R"((?!«opener»))"},
            {R"(«day»(?<!day))", R"(\p{Ll}|\d|«month»\b)"},
            {R"(«street»)", R"(\p{Ll}|#|«compass»\b|«label»\b|Suite)"},
            {R"(«short»|«month»(?<=\b...)|Co|al|sq|cu|fl|(?:\p{L}\.)+\p{L}|[0-9½¼¾.,/]+ ?(?:«unit»|in)|(?:sq|fl)\.? «unit»)",
             R"(\p{Ll}|[(&])"},
        };
        std::vector<Continuation> pairs;
        for (const auto& [before, after] : kPairs)
            pairs.push_back({Regex(expanded(R"((?<![\p{L}\p{N}'’.°])(?:)" + std::string(before) + ")$")),
                             Regex(expanded(R"(^["“]?+(?=)" + std::string(after) + ")."))});
        return pairs;
    }();
    return all;
}

const Rewriter& rewriter() {
    static const Rewriter compiled = [] {
        Rewriter rules(make_readers());
        for (const auto& [pattern, reading] : kReadingRules) rules.add(expanded(pattern), reading);
        return rules;
    }();
    return compiled;
}

}  // namespace

void prepare() {
    rewriter();
    continuations();
}

void normalize(PhraseText& text) {
    rewriter().apply(text);
}

bool may_break_before(std::string_view word, std::size_t words_before) {
    static const Regex opener("^(and|but|or|so|because|although|while|when|where|which|who|that|if|unless|until)$");
    static const Regex preposition("^(in|on|at|for|with|from|by|about|after|before|during|between|through)$");
    return (words_before >= 6 && opener.finds(word)) || (words_before >= 9 && preposition.finds(word));
}

bool may_be_shortened(std::string_view last_words) {
    return std::ranges::any_of(continuations(),
                               [&](const Continuation& each) { return each.before.finds(last_words); });
}

bool sentence_goes_on(std::string_view last_words, std::string_view next_word) {
    return std::ranges::any_of(continuations(), [&](const Continuation& each) {
        return each.before.finds(last_words) && each.after.finds(next_word);
    });
}

}  // namespace vinostream::english
