#include "text/nfc.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "text/utf8.hpp"

namespace vinostream {
namespace {

struct CombiningRange {
    char32_t first, last;
    std::uint8_t combining_class;
};

struct Decomposition {
    char32_t whole, first, second;  // `second` may be 0
    bool recomposes;
};

#include "text/nfc_tables.inc"

// Hangul syllables are composed by arithmetic from a leading consonant, a vowel and an optional trailing consonant.
constexpr char32_t kFirstSyllable = 0xAC00, kFirstLeading = 0x1100, kFirstVowel = 0x1161, kNoTrailing = 0x11A7;
constexpr char32_t kLeadings = 19, kVowels = 21, kTrailings = 28;

constexpr char32_t kFirstMark = 0x300;
constexpr unsigned char kFirstMarkLeadByte = 0xCC;

unsigned combining_class(char32_t code) {
    const auto range = std::ranges::lower_bound(kCombiningRanges, code, {}, &CombiningRange::last);
    return range != std::end(kCombiningRanges) && range->first <= code ? range->combining_class : 0;
}

/// Hangul syllables stay whole: they would only be put together again.
void decompose(char32_t code, std::u32string& out) {
    const auto entry = std::ranges::lower_bound(kDecompositions, code, {}, &Decomposition::whole);
    if (entry == std::end(kDecompositions) || entry->whole != code) return out.push_back(code);
    decompose(entry->first, out);
    if (entry->second) decompose(entry->second, out);
}

void order_marks(std::u32string& codes) {
    const auto is_mark = [](char32_t code) { return combining_class(code) != 0; };
    for (auto run = codes.begin(); run != codes.end();) {
        run = std::find_if(run, codes.end(), is_mark);
        const auto end = std::find_if_not(run, codes.end(), is_mark);
        std::ranges::stable_sort(run, end, {}, combining_class);
        run = end;
    }
}

/// The one character that stands for these two, or 0.
char32_t compose(char32_t first, char32_t second) {
    if (second < kFirstMark) return 0;
    const char32_t leading = first - kFirstLeading, vowel = second - kFirstVowel;
    if (leading < kLeadings && vowel < kVowels) return kFirstSyllable + (leading * kVowels + vowel) * kTrailings;
    const char32_t syllable = first - kFirstSyllable, trailing = second - kNoTrailing;
    if (syllable < kLeadings * kVowels * kTrailings && syllable % kTrailings == 0 && trailing - 1 < kTrailings - 1)
        return first + trailing;

    static constexpr auto parts = [](const Decomposition& entry) { return std::pair(entry.first, entry.second); };
    static const auto by_parts = [] {
        std::vector<Decomposition> entries;
        std::ranges::copy_if(kDecompositions, std::back_inserter(entries), &Decomposition::recomposes);
        std::ranges::sort(entries, {}, parts);
        return entries;
    }();
    const auto entry = std::ranges::lower_bound(by_parts, std::pair(first, second), {}, parts);
    return entry != by_parts.end() && entry->first == first && entry->second == second ? entry->whole : 0;
}

std::u32string recompose(const std::u32string& codes) {
    std::u32string out;
    std::size_t starter = out.npos;
    for (const char32_t code : codes) {
        const unsigned own_class = combining_class(code);
        const bool reaches_starter =
            starter != out.npos && (starter + 1 == out.size() || combining_class(out.back()) < own_class);
        if (const char32_t whole = reaches_starter ? compose(out[starter], code) : 0) {
            out[starter] = whole;
            continue;
        }
        if (own_class == 0) starter = out.size();
        out += code;
    }
    return out;
}

}  // namespace

std::u32string decomposed(std::string_view text) {
    std::u32string codes;
    while (!text.empty()) {
        const utf8::Character character = utf8::read(text);
        decompose(character.code, codes);
        text.remove_prefix(character.size);
    }
    order_marks(codes);
    return codes;
}

std::string to_nfd(std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return std::string(text);
    std::string result;
    for (const char32_t code : decomposed(text)) {
        if (const char32_t syllable = code - kFirstSyllable; syllable < kLeadings * kVowels * kTrailings) {
            utf8::append(result, kFirstLeading + syllable / (kVowels * kTrailings));
            utf8::append(result, kFirstVowel + syllable / kTrailings % kVowels);
            if (syllable % kTrailings) utf8::append(result, kNoTrailing + syllable % kTrailings);
        } else {
            utf8::append(result, code);
        }
    }
    return result;
}

std::string to_nfc(std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char byte) { return byte < kFirstMarkLeadByte; }))
        return std::string(text);
    std::string result;
    for (const char32_t code : recompose(decomposed(text))) utf8::append(result, code);
    return result;
}

}  // namespace vinostream
