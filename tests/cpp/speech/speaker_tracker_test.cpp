// Clustering, on made-up embeddings.

#include "speech/speaker_tracker.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace vinostream::testing {
namespace {

/// Each voice has an axis, and an embedding is as noisy as a real one of its length.
class MadeUpVoices {
public:
    explicit MadeUpVoices(unsigned seed = 0) : random(seed) {}

    Voiceprint print(std::size_t voice, double seconds, float likeness_to_first = 0) {
        std::vector<float> embedding(192);
        for (float& value : embedding) value = noise_(random) * std::sqrt(1.3F / static_cast<float>(seconds) / 192);
        embedding[voice] += std::sqrt(1 - likeness_to_first * likeness_to_first);
        embedding[0] += likeness_to_first;
        return {embedding, seconds};
    }

    std::vector<SpeakerRun> window(const std::vector<std::size_t>& voices, double seconds = 3) {
        std::vector<SpeakerRun> runs;
        for (const std::size_t voice : voices) {
            const Voiceprint own = print(voice, seconds);
            runs.push_back({own, own});
        }
        return runs;
    }

    std::mt19937 random;

private:
    std::normal_distribution<float> noise_;
};

std::vector<std::string> labels_of(SpeakerTracker tracker, const std::vector<std::vector<SpeakerRun>>& windows) {
    std::vector<std::string> result;
    SpeakerLabels labels;
    for (std::size_t i = 0; i <= windows.size(); ++i) {
        if (i < windows.size()) tracker.add(windows[i]);
        for (const std::vector<Speaker>& window : tracker.take(i == windows.size()))
            for (const Speaker& speaker : window) result.push_back(labels.of(speaker));
    }
    return result;
}

using Labels = std::vector<std::string>;

TEST(SpeakerTracker, FindsFromOneToTwentySpeakersAndNumbersThemByFirstSpeech) {
    for (unsigned count = 1; count <= 20; ++count) {
        MadeUpVoices voices(count);
        std::vector<std::vector<SpeakerRun>> windows;
        std::map<std::size_t, std::size_t> numbers;
        Labels expected;
        while (windows.size() < 30) {
            std::vector<std::size_t> order(8);
            for (std::size_t& voice : order) {
                voice = voices.random() % count;
                expected.push_back(std::to_string(numbers.try_emplace(voice, numbers.size() + 1).first->second));
            }
            windows.push_back(voices.window(order, 4));
        }
        EXPECT_EQ(labels_of({{}, {}}, windows), expected) << count;
    }
}

TEST(SpeakerTracker, AQuietSpeakerWhoReturnsAfterAnHourKeepsTheirLabel) {
    MadeUpVoices voices;
    std::vector<std::vector<SpeakerRun>> windows{voices.window({0, 1})};
    while (windows.size() < 120) windows.push_back(voices.window({0, 0, 0, 0, 0, 0}, 5));
    windows.push_back(voices.window({1}));
    const Labels labels = labels_of({{}, {}}, windows);
    EXPECT_TRUE(labels[1] == "2" && labels.back() == "2" && std::ranges::count(labels, "2") == 2);
}

TEST(SpeakerTracker, AWindowIsSettledOnceTwoMoreHaveCome) {
    MadeUpVoices voices;
    SpeakerTracker tracker({}, {});
    for (const std::size_t settled : {0, 0, 1, 1}) {
        tracker.add(voices.window({0, 1}));
        EXPECT_EQ(tracker.take(false).size(), settled);
    }
    EXPECT_EQ(tracker.take(true).size(), 2);
}

TEST(SpeakerTracker, KeepsToTheGivenCount) {
    MadeUpVoices voices;
    const std::vector<std::vector<SpeakerRun>> five(6, voices.window({0, 1, 2, 3, 4}));
    for (const std::size_t most : {1, 2, 4}) {
        const Labels labels = labels_of({{1, most}, {}}, five);
        EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), most);
    }

    for (unsigned seed = 0; seed < 20; ++seed) {
        MadeUpVoices late(seed);
        const Labels labels = labels_of({{1, 3}, {}}, {late.window({0, 1}), late.window({2, 3})});
        EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), 3);
    }

    std::vector<SpeakerRun> twins;
    for (const std::size_t voice : {0, 1, 0, 1}) {
        const Voiceprint print = voices.print(voice, 8, voice == 1 ? 0.8F : 0);
        twins.push_back({print, print});
    }
    EXPECT_EQ(labels_of({{}, {}}, {twins}), Labels(4, "1"));
    EXPECT_EQ(labels_of({{2, 2}, {}}, {twins}), (Labels{"1", "2", "1", "2"}));
}

TEST(SpeakerTracker, NamesKnownVoicesAndNoStranger) {
    MadeUpVoices voices;
    const SpeakerTracker tracker({}, {{"Host", voices.print(1, 5)}, {"Absent", voices.print(7, 5)}});
    EXPECT_EQ(labels_of(tracker, {voices.window({0, 1, 2, 1})}), (Labels{"1", "Host", "2", "Host"}));
    EXPECT_EQ(labels_of(tracker, {voices.window({1}), voices.window({3}, 1)}), (Labels{"Host", "1"}));
}

TEST(SpeakerTracker, AWordWithoutAVoiceprintGoesWithItsNeighbours) {
    MadeUpVoices voices;
    std::vector<SpeakerRun> runs = voices.window({0, 1});
    runs.insert(runs.end(), {{}, {{}, runs[0].own.as_long_as(0.2)}});
    EXPECT_EQ(labels_of({{}, {}}, {runs}), (Labels{"1", "2", "2", "1"}));
    EXPECT_EQ(labels_of({{}, {}}, {{SpeakerRun()}}), Labels{"1"});
}

}  // namespace
}  // namespace vinostream::testing
