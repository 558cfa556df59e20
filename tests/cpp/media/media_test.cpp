#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "media/log_mel.hpp"
#include "media/pauses.hpp"
#include "media/signals.hpp"
#include "media/window_cutter.hpp"
#include "vinostream/errors.hpp"

namespace vinostream::testing {
namespace {

/// Four syllables a second, with no pause between them that is long enough to cut at.
Samples babble(double seconds, float amplitude = 0.3F) {
    return repeated(tone(0.16, 500, amplitude) + silence(0.09), static_cast<std::size_t>(seconds * 4));
}

std::vector<Window> windows_of(Samples samples) {
    WindowCutter cutter(make_audio_source(std::move(samples)));
    std::vector<Window> windows;
    while (!cutter.exhausted())
        if (std::optional<Window> window = cutter.advance()) windows.push_back(std::move(*window));
    return windows;
}

double end_of(const Window& window) {
    return window.clip.end_of(window.clip.size() - 1);
}

TEST(LogMel, PaddingEqualsRealSilence) {
    const LogMel log_mel(80);
    for (const double seconds : {0.0, 0.0001, 0.02, 0.5, 0.995}) {
        const Samples audio = noise(seconds, 0.1F);
        const std::vector<float> padded = log_mel(audio, 100), real = log_mel(audio + silence(1 - seconds), 100);
        ASSERT_EQ(padded.size(), 100U * 80);
        for (std::size_t i = 0; i < padded.size(); ++i) ASSERT_NEAR(padded[i], real[i], 1e-5) << seconds;
    }
}

TEST(WindowCutter, SteadySoundsGiveNoWindow) {
    for (const double seconds : {0.0, 0.02, 5.0, 35.0}) {
        EXPECT_TRUE(windows_of(silence(seconds)).empty());
        EXPECT_TRUE(windows_of(noise(seconds, 0.2F)).empty());
        EXPECT_TRUE(windows_of(tone(seconds, 440)).empty());
    }
}

TEST(WindowCutter, ARecordingThatFitsOneWindowIsUntouched) {
    const Samples audio = silence(10) + babble(2) + silence(18);
    const std::vector<Window> windows = windows_of(audio);
    ASSERT_EQ(windows.size(), 1U);
    EXPECT_TRUE(windows[0].clip.samples == audio);
}

TEST(WindowCutter, CutsInTheLastGoodPauseAtAnyLevel) {
    for (const float amplitude : {0.3F, 0.003F}) {
        const auto speech = [&](double seconds) { return babble(seconds, amplitude); };
        const auto windows = windows_of(speech(21) + silence(0.5) + speech(6.5) + silence(0.5) + speech(10));
        ASSERT_EQ(windows.size(), 2U);
        EXPECT_NEAR(end_of(windows[0]), 28.2, 0.2);
        EXPECT_DOUBLE_EQ(windows[1].clip.start_of(0), end_of(windows[0]));
        EXPECT_DOUBLE_EQ(end_of(windows[1]), 38.5);
    }
}

TEST(WindowCutter, WindowsOverlapWhereThereIsNoPause) {
    const std::vector<Window> windows = windows_of(babble(40));
    ASSERT_EQ(windows.size(), 2U);
    EXPECT_LE(windows[0].clip.size(), WindowCutter::kMaxFrames);
    EXPECT_GT(end_of(windows[0]), windows[0].hand_over + 1);
    EXPECT_LT(windows[1].clip.start_of(0), windows[0].hand_over - 1);
}

TEST(WindowCutter, LongSilencesAreLeftOutAndTimesStayTrue) {
    const std::vector<Window> windows = windows_of(silence(40) + babble(3) + silence(60) + babble(3) + silence(20));
    ASSERT_EQ(windows.size(), 1U);
    const Clip& clip = windows[0].clip;
    EXPECT_LT(clip.size(), 1300U);
    const std::vector<FrameRange> phrases = find_phrases(clip.frames);
    ASSERT_EQ(phrases.size(), 2U);
    EXPECT_NEAR(clip.start_of(phrases[0].begin), 40, 0.02);
    EXPECT_NEAR(clip.start_of(phrases[1].begin), 103, 0.02);
}

class WavFile : public ::testing::Test {
protected:
    void TearDown() override { std::filesystem::remove(path_); }

    static std::string number(std::uint32_t value, std::size_t bytes) {
        std::string text;
        for (std::size_t i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
        return text;
    }
    static std::string header(std::uint32_t encoding, std::uint32_t channels, std::uint32_t rate, std::uint32_t bits,
                              std::uint32_t length) {
        return "RIFF" + number(0, 4) + "WAVELIST" + number(1, 4) + "x_fmt " + number(16, 4) + number(encoding, 2) +
               number(channels, 2) + number(rate, 4) + std::string(6, '\0') + number(bits, 2) + "data" +
               number(length, 4);
    }
    Samples read(const std::string& content) {
        std::ofstream(path_, std::ios::binary) << content;
        Samples samples(16);
        samples.resize(open_wav(path_)->read(samples));
        return samples;
    }

    std::filesystem::path path_ =
        std::filesystem::temp_directory_path() / ("vinostream-" + std::to_string(getpid()) + ".wav");
};

TEST_F(WavFile, ReadsEveryWidthAndMixesChannels) {
    EXPECT_EQ(read(header(1, 1, 16000, 8, 2) + number(0xC000, 2) + "more"), (Samples{-1, 0.5}));
    EXPECT_EQ(read(header(1, 2, 16000, 16, 4) + number(0x4000, 2) + number(0, 2)), Samples{0.5});
    EXPECT_EQ(read(header(1, 2, 16000, 16, 4) + number(0x4000, 2) + number(0x2000, 2)), Samples{0.375});
    EXPECT_EQ(read(header(1, 1, 16000, 24, 0) + number(0xC00000, 3)), Samples{-0.5});
    EXPECT_EQ(read(header(3, 1, 16000, 32, 400) + number(0x3F000000, 4) + "?"), Samples{0.5});
}

TEST_F(WavFile, AnInvertedChannelDoesNotCancelTheOther) {
    EXPECT_EQ(read(header(1, 2, 16000, 16, 0) + number(0xC0004000, 4) + number(0x2000E000, 4)), (Samples{0.5, -0.25}));
}

TEST_F(WavFile, EachChannelIsReadAndSoughtByItself) {
    read(header(1, 2, 16000, 8, 0) + number(0x40C00080, 4) + number(0xA060, 2));
    const auto channels = open_wav(path_)->open_channels();
    ASSERT_EQ(channels.size(), 2U);
    EXPECT_EQ(channels[0]->known_seconds(), 3.0 / kSampleRate);
    Samples samples(2);
    EXPECT_EQ(channels[1]->skip_samples(1), 1U);
    channels[1]->read(samples);
    EXPECT_EQ(samples, (Samples{-0.5, 0.25}));
    channels[0]->read(samples);
    EXPECT_EQ(samples, (Samples{0, 0.5}));
    EXPECT_EQ(channels[0]->skip_samples(9), 1U);
}

TEST_F(WavFile, RefusesWhatItCannotRead) {
    EXPECT_THROW(open_wav(path_), AudioError);
    EXPECT_THROW(read(header(1, 1, 44100, 16, 0)), AudioError);
    EXPECT_THROW(read(header(1, 0, 16000, 16, 0)), AudioError);
    EXPECT_THROW(read(header(7, 1, 16000, 8, 0)), AudioError);
    EXPECT_THROW(read(header(3, 1, 16000, 32, 4) + number(0x7FC00000, 4)), AudioError);
    const std::string whole = header(1, 1, 16000, 16, 0);
    for (std::size_t length = 0; length < whole.size(); ++length)
        EXPECT_THROW(read(whole.substr(0, length)), AudioError);
}

}  // namespace
}  // namespace vinostream::testing
