#include "models/speech/whisper/second_reading.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

namespace vinostream {
namespace {

/// Each word takes a tenth of a second. It is likely unless a "~" stands before it.
std::vector<TimedWord> reading(const std::string& text, double start = 0) {
    std::vector<TimedWord> words;
    std::istringstream stream(text);
    for (std::string word; stream >> word; start += 0.1) {
        const bool unlikely = word.starts_with('~');
        words.push_back({.text = " " + word.substr(unlikely),
                         .log_probs = {std::log(unlikely ? 0.2F : 0.9F)},
                         .start = start,
                         .end = start + 0.1});
    }
    return words;
}

std::string text_of(std::span<const TimedWord> words) {
    std::string text;
    for (const TimedWord& word : words) text += word.text;
    return text.substr(!text.empty());
}

std::string merged(const std::string& first, const std::string& second) {
    return text_of(merge_readings(reading(first), reading(second)));
}

TEST(Readings, LikelyWordsThatTheFirstLeftOutAreAdded) {
    EXPECT_EQ(merged("we could go", "Yes, we could we could go now"), "Yes, we could we could go now");
    EXPECT_EQ(merged("we could go", "we could ~not go ~Okay."), "we could go");
}

TEST(Readings, EachDisagreementIsSettledByItself) {
    EXPECT_EQ(merged("the ~thirst of all and the last", "the first of all and the ~lost"),
              "the first of all and the last");
}

TEST(Readings, NoWordGivesWayToNothing) {
    EXPECT_EQ(merged("we ~really could ~go", "we could"), "we really could go");
    EXPECT_EQ(merged("~we ~could", ""), "we could");
}

TEST(Readings, NoWordGivesWayToWordsFromAnotherTime) {
    const std::vector<TimedWord> early = reading("we could"), late = reading("go there right now", 10);
    EXPECT_EQ(text_of(merge_readings(early, late)), "we could go there right now");
    EXPECT_EQ(text_of(merge_readings(late, early)), "we could go there right now");
}

TEST(Readings, AnUnsureWordAfterAPauseStandsOrFallsWithItsReading) {
    std::vector<TimedWord> second = reading("we could go");
    second.push_back(reading("~Right.", 10).front());
    EXPECT_EQ(text_of(merge_readings(reading("~he"), second)), "we could go Right.");
    EXPECT_EQ(text_of(merge_readings(reading("he would stay at home"), second)), "he would stay at home");
}

TEST(Readings, PunctuationComesWithTheWordsAroundIt) {
    EXPECT_EQ(merged("at the bank. My name is", "at the bank, and my name is"), "at the bank, and my name is");
}

TEST(Readings, ALikelyNumberIsNotSpelledOut) {
    EXPECT_EQ(merged("it is 296 now", "it is two nine six now"), "it is 296 now");
    EXPECT_EQ(merged("it is ~26 now", "it is two nine six now"), "it is two nine six now");
}

TEST(Readings, TheSameWordsAtAnotherTimeAreNoAgreement) {
    std::vector<TimedWord> twice = reading("thank you");
    for (const TimedWord& word : reading("thank you", 5)) twice.push_back(word);
    const std::vector<TimedWord> words = merge_readings(reading("thank you", 5), twice);
    EXPECT_EQ(text_of(words), "thank you thank you");
    EXPECT_TRUE(std::ranges::is_sorted(words, {}, &TimedWord::start));
}

TEST(Readings, WordsMissingFromEitherComeBackOnceAndInOrder) {
    std::minstd_rand random(0);
    for (int round = 0; round < 200; ++round) {
        std::string text;
        for (int i = 0; i < 40; ++i) text += {static_cast<char>('a' + i % 26), ' '};
        const std::vector<TimedWord> said = reading(text);
        std::vector<TimedWord> first, second;
        for (std::size_t i = 0; i < said.size(); ++i) {
            const std::size_t dice = i % 2 ? random() % 4 : 2;  // both have every other word
            if (dice != 0) first.push_back(said[i]);
            if (dice != 1) second.push_back(said[i]);
        }
        ASSERT_EQ(text_of(merge_readings(first, second)), text_of(said));
    }
}

}  // namespace
}  // namespace vinostream
