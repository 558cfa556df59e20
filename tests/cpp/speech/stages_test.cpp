// Each stage by itself, on made-up probabilities and words.

#include <gtest/gtest.h>

#include "media/signals.hpp"
#include "speech/coverage.hpp"
#include "speech/endpointer.hpp"
#include "speech/fake_vad.hpp"
#include "speech/language_id.hpp"
#include "speech/segments.hpp"
#include "speech/window_cutter.hpp"

namespace vinostream::testing {
namespace {

struct Stretch {
    std::size_t frames;
    float probability;
};

Clip clip_of(std::initializer_list<Stretch> stretches) {
    Clip clip;
    for (const auto [frames, probability] : stretches)
        for (std::size_t i = 0; i < frames; ++i)
            clip.frames.push_back({clip.size(), 1, probability, probability >= 0.5F});
    clip.samples.resize(clip.size() * kFrameSamples);
    return clip;
}

TimedWord word(const char* text, double start, double end, float probability = 1) {
    return {.text = text, .tokens = {0}, .log_probs = {std::log(probability)}, .start = start, .end = end};
}

std::string text_of(std::span<const TimedWord> words) {
    std::string text;
    for (const TimedWord& each : words) text += each.text;
    return text;
}

Samples babble(double seconds) {
    return repeated(tone(0.2, 500) + silence(0.05), static_cast<std::size_t>(seconds * 4));
}

std::vector<SpeechWindow> windows_of(Samples samples, const ASRGenerationConfig& config = {}) {
    WindowCutter cutter(make_audio_source(std::move(samples)), make_fake_vad(), config);
    std::vector<SpeechWindow> windows;
    while (!cutter.exhausted())
        if (std::optional<SpeechWindow> window = cutter.advance()) windows.push_back(std::move(*window));
    return windows;
}

double end_of(const SpeechWindow& window) {
    return window.clip.end_of(window.clip.size() - 1);
}

TEST(Vad, TheFramesAreTheSameHoweverTheSamplesArrive) {
    const Samples audio = silence(0.3) + babble(1) + tone(0.4, 300, kDoubtful) + silence(0.503);
    const auto frames_in_parts = [&](unsigned seed) {
        std::minstd_rand random(seed);
        Vad vad(make_fake_vad(), {});
        Clip clip;
        for (std::span<const float> rest = audio; !rest.empty();) {
            const std::size_t count = seed == 0 ? rest.size() : std::min<std::size_t>(rest.size(), random() % 1500);
            vad.append(rest.first(count), clip);
            rest = rest.subspan(count);
        }
        vad.flush(clip);
        EXPECT_TRUE(clip.samples == audio);
        std::vector<std::tuple<std::size_t, float, float, bool>> frames;
        for (const Frame& frame : clip.frames)
            frames.emplace_back(frame.index, frame.power, frame.probability, frame.speech);
        return frames;
    };
    const auto whole = frames_in_parts(0);
    EXPECT_EQ(whole.size(), 221U);
    for (unsigned seed = 1; seed < 20; ++seed) EXPECT_EQ(frames_in_parts(seed), whole);
}

TEST(Segments, ShortGapsAreBridgedAndBlipsDropped) {
    const auto segments = find_segments(clip_of({{5, 1}, {50, 0}, {40, 1}, {5, 0}, {40, 1}, {130, 0}, {30, 0.6F}}));
    ASSERT_EQ(segments.size(), 2U);
    EXPECT_EQ(FrameRange(segments[0]), (FrameRange{55, 140}));
    EXPECT_TRUE(segments[0].clear);
    EXPECT_FALSE(segments[1].clear);
}

TEST(Segments, DoubtIsSettledByLengthByNeighboursOrByTheCallersCut) {
    const auto first_is_clear = [](std::initializer_list<Stretch> stretches) {
        return find_segments(clip_of(stretches)).front().clear;
    };
    EXPECT_FALSE(first_is_clear({{50, 0.6F}, {50, 0}}));
    EXPECT_TRUE(first_is_clear({{50, 0.6F}, {10, 0}}));
    EXPECT_TRUE(first_is_clear({{400, 0.6F}, {50, 0}}));
    EXPECT_TRUE(first_is_clear({{50, 0.6F}, {50, 0}, {200, 0.95F}}));
    EXPECT_FALSE(first_is_clear({{30, 0.85F}, {50, 0}, {100, 0.6F}}));
}

TEST(WindowCutter, SoundsWithoutSpeechGiveNoWindowUnlessTheThresholdIsUnset) {
    for (const double seconds : {0.0, 0.02, 5.0, 35.0}) EXPECT_TRUE(windows_of(noise(seconds, 0.005F)).empty());
    const std::vector<SpeechWindow> windows = windows_of(noise(35, 0.005F), {.vad_threshold = std::nullopt});
    ASSERT_EQ(windows.size(), 2U);
    EXPECT_EQ(windows[0].clip.size() + windows[1].clip.size(), 3500U);
}

TEST(WindowCutter, TheThresholdDecidesWhatIsSpeech) {
    EXPECT_EQ(windows_of(tone(1, 300, kDoubtful)).size(), 1U);
    EXPECT_TRUE(windows_of(tone(1, 300, kDoubtful), {.vad_threshold = 0.9}).empty());
}

TEST(WindowCutter, ARecordingWithoutALongPauseIsUntouched) {
    const Samples audio = silence(1.2) + babble(2) + silence(1.2) + babble(20) + silence(1);
    const std::vector<SpeechWindow> windows = windows_of(audio);
    ASSERT_EQ(windows.size(), 1U);
    EXPECT_TRUE(windows[0].clip.samples == audio);
}

TEST(WindowCutter, CutsInTheLastGoodPause) {
    const auto windows = windows_of(babble(21) + silence(0.5) + babble(6.5) + silence(0.5) + babble(10));
    ASSERT_EQ(windows.size(), 2U);
    EXPECT_NEAR(end_of(windows[0]), 28.2, 0.2);
    EXPECT_DOUBLE_EQ(windows[1].clip.start_of(0), end_of(windows[0]));
    EXPECT_DOUBLE_EQ(end_of(windows[1]), 38.5);
}

TEST(WindowCutter, WindowsOverlapWhereThereIsNoPause) {
    const std::vector<SpeechWindow> windows = windows_of(babble(40));
    ASSERT_EQ(windows.size(), 2U);
    EXPECT_LE(windows[0].clip.size(), WindowCutter::kMaxFrames);
    EXPECT_GT(end_of(windows[0]), windows[0].hand_over + 1);
    EXPECT_LT(windows[1].clip.start_of(0), windows[0].hand_over - 1);
}

TEST(WindowCutter, AnyPausesLeaveAllSpeechWithItsMarginsAndItsTime) {
    for (unsigned seed = 1; seed <= 10; ++seed) {
        std::minstd_rand random(seed);
        Samples audio;
        std::vector<double> starts;
        for (int i = 0; i < 8; ++i) {
            audio = audio + silence(1.7 + static_cast<double>(random() % 700) / 100);
            starts.push_back(static_cast<double>(audio.size()) / kSampleRate);
            audio = audio + babble(1);
        }
        const std::vector<SpeechWindow> windows = windows_of(audio + silence(20));
        ASSERT_EQ(windows.size(), 1U);
        const Clip& clip = windows[0].clip;
        const std::vector<SpeechSegment> segments = find_segments(clip);
        ASSERT_EQ(segments.size(), starts.size());
        for (std::size_t i = 0; i < starts.size(); ++i) {
            EXPECT_NEAR(clip.start_of(segments[i].begin), starts[i], 0.04);
            EXPECT_NEAR(clip.start_of(segments[i].begin - kSpeechMargin), starts[i] - 0.4, 0.04);
            EXPECT_NEAR(clip.end_of(segments[i].end + kSpeechMargin - 1), starts[i] + 1.4, 0.07);
        }
        EXPECT_LT(clip.size(), 8U * 190);
    }
}

TEST(Coverage, NoWordStandsWhereThereIsNoSpeech) {
    const Clip clip = clip_of({{100, 1}, {300, 0}, {50, 0.6F}, {200, 0}, {50, 0.6F}});
    std::vector words{word(" unsure", 0, 1, 0.1F), word(" edge", 1, 1.02),        word(" guess", 1.02, 1.04, 0.5F),
                      word(" far", 2.5, 3),        word(" sneeze", 4, 4.5, 0.6F), word(" sure", 6.5, 7, 0.9F)};
    std::vector<TimedWord> streamed = words, retried = words;
    drop_hallucinations(words, 0, clip, 0.5);
    EXPECT_EQ(text_of(words), " unsure edge sure");
    drop_hallucinations(streamed, 4, clip, 0.5);
    EXPECT_EQ(text_of(streamed), " unsure edge guess far sure");
    drop_hallucinations(retried, 0, clip, 0.5, /*retry=*/true);
    EXPECT_EQ(text_of(retried), " sure");
}

TEST(Coverage, FaintSpeechReachesTheModelAndStandsAsAPhraseThatItIsSureOf) {
    const Clip clip = clip_of({{300, 0}, {300, 0.2F}, {300, 0}});
    const std::vector<FrameRange> candidates = find_candidates(clip, 0.5);
    ASSERT_EQ(candidates.size(), 1U);
    EXPECT_TRUE(candidates[0].begin <= 300 && candidates[0].end >= 600 && candidates[0].size() < 400);
    EXPECT_TRUE(find_candidates(clip, 0.8).empty());

    const auto kept = [&](double start, float probability) {
        std::vector words{word(" a", start, start + 1), word(" b", start + 1, start + 2, probability),
                          word(" c", start + 2, start + 3)};
        const std::vector<Omission> doubts = drop_hallucinations(words, 0, clip, 0.5);
        return doubts.empty() ? text_of(words) : "a warning";
    };
    EXPECT_EQ(kept(3, 0.9F), " a b c");
    EXPECT_EQ(kept(3, 0.5F), "a warning");
    EXPECT_EQ(kept(0, 0.9F), "");
}

TEST(Coverage, OnlyClearSpeechThatIsNoWordsEdgeIsAGap) {
    const Clip clip = clip_of({{100, 1}, {100, 0}, {50, 1}, {30, 0}, {100, 1}, {100, 0}, {50, 0.6F}});
    const std::vector words{word(" a", 0, 0.6), word(" b", 2.8, 3.8)};
    const std::vector<Gap> gaps = find_gaps(words, 0, clip, 0.25);
    ASSERT_EQ(gaps.size(), 1U);
    EXPECT_EQ(gaps[0].speech, (FrameRange{200, 250}));
    EXPECT_EQ(gaps[0].frames, (FrameRange{160, 280}));
    EXPECT_EQ(gaps[0].next, 1U);
    EXPECT_TRUE(find_gaps(words, 0, clip, 0.6).empty());
}

TEST(Coverage, ARetryKeepsARepeatButDoublesNoMisplacedWord) {
    const std::vector found{word(" Five.", 2, 2.4)};
    std::vector repeated{word(" five", 1, 1.4)}, misplaced{word(" five", 1.3, 1.4)};
    fill_gap(repeated, 1, found);
    EXPECT_EQ(text_of(repeated), " five Five.");
    fill_gap(misplaced, 1, found);
    EXPECT_EQ(text_of(misplaced), " five");
    EXPECT_EQ(misplaced[0].start, 2);
}

TEST(Coverage, AWordThatTheGapCutInTwoIsWrittenOnce) {
    std::vector words{word(" gives", 1, 1.3)};
    fill_gap(words, 1, std::vector{word(" Gives", 1.3, 1.5), word(" his", 1.5, 1.7)});
    EXPECT_EQ(text_of(words), " gives his");
    EXPECT_EQ(std::pair(words[0].start, words[0].end), std::pair(1.0, 1.5));
}

TEST(LanguageTracker, ALanguageHoldsUntilSpeechIsClearlyInAnother) {
    LanguageTracker tracker;
    const auto hears = [&](double seconds, float english, float german) {
        const LanguageEvidence part{{0, 100}, seconds, {{"en", english}, {"de", german}, {"fr", 1 - english - german}}};
        return tracker.assign({&part, 1}).front().language;
    };
    EXPECT_EQ(hears(0.4, 0.1F, 0.88F), "");
    EXPECT_EQ(hears(3, 0.6F, 0.3F), "en");
    EXPECT_EQ(hears(0.4, 0.05F, 0.9F), "en");
    EXPECT_EQ(hears(20, 0.3F, 0.6F), "en");
    EXPECT_EQ(hears(1, 0.002F, 0.99F), "de");
    EXPECT_EQ(hears(0.4, 0.6F, 0.3F), "de");
    EXPECT_EQ(hears(2, 0.6F, 0.3F), "en");
}

TEST(LanguageTracker, NeighboursInOneLanguageMakeOneRun) {
    const LanguageScores english{{"en", 0.999F}, {"de", 0.001F}}, german{{"en", 0.001F}, {"de", 0.999F}};
    const std::vector<LanguageEvidence> parts{
        {{}, 9, german}, {{0, 10}, 0, english}, {{10, 30}, 3, german}, {{30, 50}, 2, english}, {{50, 60}, 2, english}};
    const std::vector<LanguageRun> runs = LanguageTracker().assign(parts);
    ASSERT_EQ(runs.size(), 2U);
    EXPECT_EQ(std::tie(runs[0].frames, runs[0].language), std::tuple(FrameRange{0, 30}, "de"));
    EXPECT_EQ(std::tie(runs[1].frames, runs[1].language), std::tuple(FrameRange{30, 60}, "en"));
}

TEST(Endpointer, ThePauseAfterTheLastSpeechDecides) {
    using enum Turn::State;
    const LiveOptions options{.end_of_turn_pause = 0.8, .short_pause = 0.2};
    const auto after = [&](std::size_t pause) {
        return Endpointer(options, nullptr).find_turn(clip_of({{20, 0}, {50, 1}, {pause, 0}}));
    };
    EXPECT_EQ(Endpointer(options, nullptr).find_turn(clip_of({{500, 0.2F}})).state, silent);
    EXPECT_EQ(after(0).state, speaking);
    EXPECT_EQ(after(10).state, hesitating);
    EXPECT_EQ(after(30).state, paused);
    EXPECT_EQ(after(81).state, ended);
    EXPECT_TRUE(after(0).clear && after(81).start == 0.2 && after(81).end == 0.7);
    EXPECT_FALSE(Endpointer(options, nullptr).find_turn(clip_of({{50, 0}, {50, 0.6F}})).clear);
}

}  // namespace
}  // namespace vinostream::testing
