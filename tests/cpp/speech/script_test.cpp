#include "speech/script.hpp"

#include <gtest/gtest.h>

#include <random>
#include <sstream>

#include "speech/edit_distance.hpp"

namespace vinostream {
namespace {

/// A word a second, each lasting half of that.
Transcript heard_as(const std::string& text) {
    Transcript heard{.segments = {{}}};
    std::istringstream words(text);
    for (std::string word; words >> word; ++heard.duration)
        heard.segments[0].words.push_back({heard.duration + 0.25, heard.duration + 0.75, " " + word, 0.9F});
    return heard;
}

std::vector<Word> words_in(const Transcript& transcript) {
    std::vector<Word> words;
    for (const Segment& segment : transcript.segments)
        words.insert(words.end(), segment.words.begin(), segment.words.end());
    return words;
}

/// The number of the heard word at whose start each word stands, or -1.
std::vector<int> places_in(const Transcript& transcript) {
    std::vector<int> places;
    for (const Word& word : words_in(transcript))
        places.push_back(word.end - word.start > 0.1 && std::abs(word.start - std::floor(word.start) - 0.25) < 0.01
                             ? static_cast<int>(word.start)
                             : -1);
    return places;
}

Transcript aligned(const std::string& script, const std::string& heard) {
    return Script(script).align(heard_as(heard), 0);
}

TEST(Script, KeepsItsTextAndTakesTheTimesOfOtherSpellings) {
    const std::string script = "« Alright »,  my FAVOURITE\ncafé — it’s on 42nd Street, Mr. Brown.";
    const Transcript result = aligned(script, "All right, my favorite cafe, it's on forty second street mister Brown");
    EXPECT_EQ(result.text, script);
    EXPECT_EQ(places_in(result), (std::vector{0, 2, 3, 4, 5, 6, 7, 9, 10, 11}));
    EXPECT_TRUE(result.warnings.empty());
}

TEST(Script, WhatNobodySaysAndWhatItLacksAreWarningsAndMoveNothing) {
    const Transcript result =
        aligned("The Storm\n\nThe boats went out. The nets were dry and torn. The wind rose.\nNobody spoke of it.",
                "The boats went out. The wind rose. Sorry, let me turn the page. Nobody spoke of it.");
    EXPECT_EQ(places_in(result), (std::vector{-1, -1, 0, 1, 2, 3, -1, -1, -1, -1, -1, -1, 4, 5, 6, 13, 14, 15, 16}));
    EXPECT_EQ(
        result.warnings,
        (std::vector<std::string>{
            "line 1 of the script: \"The Storm\" (2 words) was not heard at 0.0 s",
            "line 3 of the script: \"The nets were dry and torn.\" (6 words) was not heard at 3.7 s",
            "the speech from 7.2 s to 12.8 s is not in the script, at line 4: \"Sorry, let me turn the page.\""}));
}

TEST(Script, CharactersWithoutSpacesAreWords) {
    const Transcript result = aligned("今日は、雨です。", "今日 は 飴 です");
    ASSERT_EQ(words_in(result).size(), 6U);
    EXPECT_EQ(words_in(result)[2].text, "は、");
    EXPECT_DOUBLE_EQ(words_in(result)[3].start, 2.25);
}

TEST(Script, OneOfAnotherRecordingIsAnError) {
    EXPECT_THROW(aligned("The price of the house was in the paper, and we read it.",
                         "The boats went out to the banks in the night, and nobody spoke."),
                 std::invalid_argument);
    EXPECT_THROW(aligned("Hello there.", ""), std::invalid_argument);
    EXPECT_THROW(Script(" ... \n"), std::invalid_argument);
}

TEST(Script, AnyFaultsLeaveEveryWordInOrderWithALength) {
    std::mt19937 random(0);
    const std::vector<std::string> parts{"a",       "then", "the", "them.", "all", "right",
                                         "alright", "12",   "one", "日本",  "—",   "x-ray"};
    for (int round = 0; round < 500; ++round) {
        std::string script = "so it begins here with words that both of them have, so that it is never another text";
        std::string heard = script;
        for (int i = 0; i < 30; ++i) {
            const std::string& word = parts[random() % parts.size()];
            if (random() % 4 > 0) script += (random() % 8 > 0 ? " " : "\n") + word;
            if (random() % 4 > 0) heard += " " + word;
        }
        const Transcript result = aligned(script, heard);
        ASSERT_EQ(result.text, script);
        double reached = 0;
        for (const Word& word : words_in(result)) {
            ASSERT_TRUE(reached <= word.start && word.start < word.end) << script << " / " << heard;
            reached = word.end;
        }
    }
}

TEST(MatchSequences, FindsTheDiagonalOfALongTextThatRepeatsItself) {
    std::vector<Symbol> first, second;
    std::vector<std::size_t> origins;
    for (std::size_t i = 0; i < 6000; ++i) {
        first.push_back({i % 200});
        if (i % 17 == 0) continue;
        second.push_back(first.back());
        origins.push_back(i);
    }
    const std::vector<Match> matches = match_sequences(first, second);
    ASSERT_EQ(matches.size(), second.size());
    for (const auto [i, j] : matches) ASSERT_EQ(i, origins[j]);
}

}  // namespace
}  // namespace vinostream
