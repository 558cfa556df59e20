#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "speech/sentences.hpp"
#include "speech/speech_fixture.hpp"

namespace vinostream::testing {
namespace {

struct Multichannel : AudioSource {
    explicit Multichannel(std::vector<Samples> samples) {
        for (Samples& each : samples) channels.push_back(make_audio_source(std::move(each)));
    }
    std::size_t read(std::span<float>) override { throw std::logic_error("the mix was not asked for"); }
    std::vector<std::shared_ptr<AudioSource>> open_channels() override { return channels; }

    std::vector<std::shared_ptr<AudioSource>> channels;
};

std::shared_ptr<AudioSource> call() {
    return std::make_shared<Multichannel>(
        std::vector{speak("abc") + silence(40) + speak("gh"), silence(0.6) + speak("def") + silence(50) + speak("i")});
}

std::string turns_of(const Transcript& transcript) {
    std::string turns;
    for (const Segment& segment : transcript.segments) turns += segment.speaker.value_or("-") + segment.text;
    return without_spaces(turns);
}

TEST_F(Speech, SplitChannelsAreMergedInOrderOfTime) {
    config_.channels = Channels::split;
    const Transcript transcript = finish(start(call(), Pace::kTokens));
    EXPECT_EQ(turns_of(transcript), "1abc2def1gh2i");
    EXPECT_EQ(without_spaces(transcript.text), "abcdefghi");
    EXPECT_DOUBLE_EQ(transcript.duration, 51.8);
    EXPECT_EQ(turns_of(finish(start(make_audio_source(speak("ab"))))), "1ab");
    config_.channels = 1;
    EXPECT_EQ(turns_of(finish(start(call()))), "-def-i");
}

TEST_F(Speech, ARangeKeepsTheTimeline) {
    config_.channels = Channels::split;
    config_.start = 30.005;
    config_.end = 45;
    const Transcript transcript = finish(start(call()));
    ASSERT_EQ(turns_of(transcript), "1gh");
    EXPECT_NEAR(transcript.segments[0].words[1].start, 41.24, 0.1);
    EXPECT_DOUBLE_EQ(transcript.duration, 45);
}

TEST_F(Speech, APartThatIsNotThereIsRefusedWithWhatThereIs) {
    const auto refusal = [&](WhisperGenerationConfig config, std::shared_ptr<AudioSource> source) -> std::string {
        config_ = std::move(config);
        // Kept past the catch, because ThreadSanitizer cannot see how an exception counts its owners.
        std::shared_ptr<Transcription> transcription;
        try {
            transcription = start(std::move(source));
            return finish(transcription).text;
        } catch (const std::invalid_argument& error) {
            return error.what();
        }
    };
    EXPECT_EQ(refusal({.channels = 2}, call()), "channels=2 is not there: the audio has 2 channels, numbered 0 to 1");
    EXPECT_EQ(refusal({.start = 3}, make_audio_source(silence(3))), "start=3 is past the end: the sound lasts 3.00 s");
    EXPECT_EQ(refusal({.start = 1e30}, make_audio_source(silence(3))),
              "start=1e+30 is past the end: the sound lasts 3.00 s");
    EXPECT_EQ(refusal({.start = 2, .end = 1}, make_audio_source(silence(3))),
              "the range from start=2 to end=1 is empty: the sound lasts 3.00 s");
    EXPECT_THROW(transcriber_->listen({.start = 1}, {}), std::invalid_argument);
}

TEST_F(Speech, AClipGoesBeforeAnyNumberOfLongRecordings) {
    struct Endless : AudioSource {
        std::optional<double> seconds;
        std::size_t read(std::span<float> samples) override {
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
            std::ranges::fill(samples, 0);
            return samples.size();
        }
        std::optional<double> known_seconds() const override { return seconds; }
    };
    for (const std::optional<double> seconds : {std::optional(1e9), std::optional<double>()}) {
        std::vector<GenerationHandle> endless;
        for (std::size_t i = 0; i < Transcriber::kMaxRecordings + 1; ++i) {
            const auto source = std::make_shared<Endless>();
            source->seconds = seconds;
            endless.emplace_back(start(source)->channel());
        }
        EXPECT_EQ(text_of("abc"), "abc");
    }
}

TEST(Sentences, AnOrdinalOrAnAbbreviationEndsNone) {
    const auto lengths = [](const char* language, std::vector<std::string> texts) {
        std::vector<TimedWord> words;
        for (const std::string& text : texts) {
            const auto start = static_cast<double>(words.size());
            words.push_back({.text = " " + text, .start = start, .end = start + 0.9, .origin = {language}});
        }
        return sentence_lengths(words);
    };
    using Lengths = std::vector<std::size_t>;
    EXPECT_EQ(lengths("de", {"Im", "20.", "Jahrhundert.", "Oder", "1990.", "Nein."}), (Lengths{3, 2, 1}));
    EXPECT_EQ(lengths("de", {"Z.", "B.", "Hunde", "bzw.", "Katzen,", "ca.", "40."}), Lengths{7});
    EXPECT_EQ(lengths("en", {"She", "is", "20.", "No.", "Ask", "Capt.", "Cook", "at", "No.", "5."}),
              (Lengths{3, 1, 6}));
}

}  // namespace
}  // namespace vinostream::testing
