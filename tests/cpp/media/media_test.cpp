#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "media/log_mel.hpp"
#include "media/signals.hpp"
#include "vinostream/errors.hpp"

namespace vinostream::testing {
namespace {

TEST(LogMel, PaddingEqualsRealSilence) {
    const LogMel log_mel(80);
    for (const double seconds : {0.0, 0.0001, 0.02, 0.5, 0.995}) {
        const Samples audio = noise(seconds, 0.1F);
        const std::vector<float> padded = log_mel(audio, 100), real = log_mel(audio + silence(1 - seconds), 100);
        ASSERT_EQ(padded.size(), 100U * 80);
        for (std::size_t i = 0; i < padded.size(); ++i) ASSERT_NEAR(padded[i], real[i], 1e-5) << seconds;
    }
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
