#include "speech/sentences.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace vinostream {
namespace {

/// In seconds.
constexpr double kLongestSegment = 10, kPauseThatEndsSegment = 1.2;
/// A full stop that may belong to its word ends a sentence only before a pause this long.
constexpr double kPauseAfterSentence = 0.5;

// Each entry has a space on both sides.
/// Abbreviations that lead to another word, and so never end a sentence.
constexpr std::string_view kLeading =
    " Capt Col Dr Dra Fr Gen Gov Hr Lt Mlle Mme Mr Mrs Ms Mt Nr Prof Rev Sen Sgt Sr Sra Srta St "
    "approx bzw ca cf evtl ggf inkl sog vgl vs ";
constexpr std::string_view kAbbreviations = " Abs Ave Bros Chr Co Corp Inc Jh Jr Ltd Mio Mrd Str etc usw ";
/// The languages that write "20th" as "20.".
constexpr std::string_view kDottedOrdinals = " bs cs da de et eu fi fo hr hu is lb lv nn no pl sk sl sr tr ";

bool lists(std::string_view list, std::string_view entry) {
    return list.find(" " + std::string(entry) + " ") != std::string_view::npos;
}

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/// Closing quotes and brackets after the mark do not count.
bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> marks) {
    for (const std::string_view closer : {"\"", "'", ")", "”", "’", "»", "」", "』", " "})
        if (text.ends_with(closer)) text.remove_suffix(closer.size());
    return std::ranges::any_of(marks, [&](std::string_view mark) { return text.ends_with(mark); });
}

void divide_sentence(std::span<const TimedWord> words, std::vector<std::size_t>& lengths) {
    const double start = words.front().start, length = words.back().end - start;
    if (length <= kLongestSegment || words.size() == 1) return lengths.push_back(words.size());
    std::size_t best = 1;
    double best_score = -1;
    for (std::size_t i = 1; i < words.size(); ++i) {
        const bool comma = ends_with_any(words[i - 1].text, {",", ";", ":", "、", "，", "،"});
        const double off_centre = std::abs((words[i].start - start) / length - 0.5);
        const double score = words[i].start - words[i - 1].end + (comma ? 0.5 : 0) - 3 * off_centre * off_centre;
        if (score <= best_score) continue;
        best_score = score;
        best = i;
    }
    divide_sentence(words.first(best), lengths);
    divide_sentence(words.subspan(best), lengths);
}

}  // namespace

bool ends_sentence(const TimedWord& word, const TimedWord& next) {
    const double pause = next.start - word.end;
    if (pause >= kPauseThatEndsSegment || word.speaker != next.speaker) return true;
    if (word.origin.language != next.origin.language || word.origin.model != next.origin.model) return true;
    if (ends_with_any(word.text, {"?", "!", "。", "？", "！", "؟", "।"})) return true;
    if (!ends_with_any(word.text, {"."})) return false;

    std::string_view stem = std::string_view(word.text).substr(0, word.text.rfind('.'));
    stem.remove_prefix(stem.find_last_of(" .(\"") + 1);
    if (lists(kLeading, stem)) return false;
    const char following = next.text.size() > 1 ? next.text[1] : ' ';
    const bool is_number = !stem.empty() && std::ranges::all_of(stem, is_digit);
    // The language may be unknown.
    const bool ordinal =
        is_number && stem.size() <= 3 && (word.origin.language.empty() || lists(kDottedOrdinals, word.origin.language));
    const bool abbreviation = (stem.size() == 1 && !is_number) || lists(kAbbreviations, stem) ||
                              (stem == "No" && is_digit(following)) ||
                              std::islower(static_cast<unsigned char>(following)) != 0;
    return !(ordinal || abbreviation) || pause >= kPauseAfterSentence;
}

std::vector<std::size_t> sentence_lengths(std::span<const TimedWord> words) {
    std::vector<std::size_t> lengths;
    for (std::size_t begin = 0, end = 1; end <= words.size(); ++end) {
        if (end < words.size() && !ends_sentence(words[end - 1], words[end])) continue;
        divide_sentence(words.subspan(begin, end - begin), lengths);
        begin = end;
    }
    return lengths;
}

}  // namespace vinostream
