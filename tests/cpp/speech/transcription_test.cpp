#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "models/speech/whisper/rules.hpp"
#include "speech/speech_fixture.hpp"

namespace vinostream::testing {
namespace {

TEST_F(Speech, SimultaneousRecordingsKeepEveryWordAndItsTime) {
    const std::vector<std::string> scripts = {random_letters(220, 1000, 1), random_letters(200, 17, 2),
                                              random_letters(9, 4, 3)};
    std::vector<std::shared_ptr<Transcription>> running;
    for (const std::string& script : scripts) running.push_back(start(make_audio_source(speak(script))));

    for (std::size_t i = 0; i < scripts.size(); ++i) {
        const Transcript transcript = finish(running[i]);
        ASSERT_EQ(without_spaces(transcript.text), without_spaces(scripts[i]));
        auto letter = scripts[i].begin();
        double time = 0;
        for (const Segment& segment : transcript.segments) {
            EXPECT_LE(segment.end - segment.start, 10);
            for (const Word& word : segment.words) {
                for (; *letter++ == ' '; time += 0.6) {
                }
                EXPECT_NEAR(word.start, time + 0.04, 0.1);
                EXPECT_NEAR(word.end, time + 0.26, 0.1);
                time += 0.3;
            }
        }
    }
    EXPECT_EQ(model_->encodings, 3U + 3 + 1);
}

TEST_F(Speech, ALoopIsCaughtAsItStartsAndTheSpeechAfterItIsKept) {
    const std::string script = "abck " + random_letters(130, 13, 4);
    EXPECT_EQ(text_of(script, Pace::kTokens), without_spaces(script));
    EXPECT_LT(model_->steps, 130U + 40);
}

TEST_F(Speech, AStreamedClipGoesOnFromWhatWasDelivered) {
    EXPECT_EQ(text_of("abk cdefghiabcdefghi", Pace::kTokens), "ab" + std::string(13, 'k') + "cdefghiabcdefghi");
    EXPECT_EQ(text_of("abl cdefghiabcdefghi", Pace::kTokens), "ablcdefghiabcdefghi");
}

TEST_F(Speech, SpeechAfterAnEarlyEndIsRecoveredUnlessTheGuardIsOff) {
    EXPECT_EQ(text_of("abl cdefghiabcdl efghiabcdefg"), "ablcdefghiabcdlefghiabcdefg");
    config_.missed_speech_threshold.reset();
    EXPECT_EQ(text_of("abl cdefghiabcdl efghiabcdefg"), "abl");
}

TEST_F(Speech, AnUnlikelyWindowIsDecodedAgainButEncodedOnce) {
    EXPECT_EQ(text_of("jjjj"), "jjjj");
    EXPECT_EQ(model_->attempts, 1 + config_.fallback_temperatures.size());
    EXPECT_EQ(model_->encodings, 1U);
}

TEST_F(Speech, OnlyALongClipOfShortTurnsIsReadTwiceAndItIsEncodedOnce) {
    const auto readings = [&](const std::string& script, Pace pace = Pace::kWhole) {
        model_->attempts = model_->encodings = 0;
        EXPECT_EQ(text_of(script, pace), without_spaces(script));
        EXPECT_EQ(model_->encodings, 1U);
        return model_->attempts.load();
    };
    const std::string turns = "abc  def  ghi  cab  fed  ihg  bad  ace  gif";
    EXPECT_EQ(readings(turns), 2U);
    EXPECT_EQ(readings(turns.substr(0, 15)), 1U);
    EXPECT_EQ(readings(random_letters(60, 13, 1)), 1U);
    EXPECT_EQ(readings(turns, Pace::kTokens), 1U);
    config_.missed_speech_threshold.reset();
    EXPECT_EQ(readings(turns), 1U);
}

TEST_F(Speech, TrueRepeatsAreKept) {
    EXPECT_EQ(text_of(std::string(30, 'a')), std::string(30, 'a'));
    EXPECT_EQ(model_->attempts, 1U);
}

TEST_F(Speech, ASourceThatThrowsFailsItsRequest) {
    struct Broken : AudioSource {
        std::size_t read(std::span<float>) override { throw AudioError("talk.wav", "is gone"); }
    };
    EXPECT_THROW(finish(start(std::make_shared<Broken>())), AudioError);
    EXPECT_EQ(text_of("abc"), "abc");
}

TEST_F(Speech, AStalledSourceHoldsUpNothingButItself) {
    struct Stalled : AudioSource {
        std::shared_future<void> goes_on;
        std::shared_ptr<AudioSource> audio = make_audio_source(speak("de"));
        std::atomic<bool> cancelled = false;

        std::size_t read(std::span<float> samples) override {
            goes_on.wait();
            return audio->read(samples);
        }
        void cancel() override { cancelled = true; }
    };
    std::promise<void> go_on;
    const std::shared_future<void> goes_on = go_on.get_future();
    std::vector<std::shared_ptr<Stalled>> sources;
    std::vector<std::shared_ptr<Transcription>> stalled;
    for (std::size_t i = 0; i < Transcriber::kMaxRecordings + 2; ++i) {
        sources.emplace_back(new Stalled)->goes_on = goes_on;
        stalled.push_back(start(sources.back()));
    }
    EXPECT_EQ(text_of("abc"), "abc");

    for (std::size_t i = 1; i < stalled.size(); ++i) {
        stalled[i]->channel()->abort(GenerationStatus::CANCEL);
        EXPECT_TRUE(sources[i]->cancelled);
    }
    EXPECT_EQ(text_of("abc"), "abc");
    EXPECT_EQ(transcriber_->requests.count_open(), 1U);
    go_on.set_value();
    EXPECT_EQ(without_spaces(finish(stalled[0]).text), "de");
}

TEST_F(Speech, AnInfiniteTimeoutWaitsForALiveEvent) {
    LiveTranscriber live = transcriber_->listen(config_, {});
    const std::jthread feeder([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        live.feed(speak("abc"));
        live.finish();
    });
    EXPECT_TRUE(live.wait_readable(std::chrono::duration<double>(INFINITY)));
    EXPECT_TRUE(live.read());
}

TEST_F(Speech, AStopAtAnyMomentLeavesAPrefixAndFreesEverything) {
    const std::string script = random_letters(20, 7, 5);
    const Samples audio = speak(script);
    for (std::size_t reads = 0; reads < 2 * transcriber_->max_windows; ++reads) {
        const auto transcription = start(make_audio_source(audio), Pace::kTokens);
        GenerationHandle handle(transcription->channel());
        for (std::size_t i = 0; i < reads % 4; ++i) handle.read();
        handle.stop();
        const Transcript transcript = transcription->transcript(handle.result());
        EXPECT_TRUE(without_spaces(script).starts_with(without_spaces(transcript.text)));
        std::string joined;
        for (const Segment& segment : transcript.segments) joined += segment.text;
        EXPECT_EQ(joined, transcript.text);
    }
    EXPECT_EQ(text_of("abc"), "abc");
    EXPECT_EQ(transcriber_->requests.count_open(), 0U);
}

TEST_F(Speech, LiveTextIsCompleteAtAnyPace) {
    const std::string first = random_letters(110, 23, 6), second = random_letters(9, 100, 7);
    const Samples audio = speak(first) + silence(3) + speak(second);
    for (const std::size_t chunk : {kSampleRate, audio.size()}) {
        LiveTranscriber live = transcriber_->listen(config_, {});
        std::jthread feeder([&] {
            for (std::size_t at = 0; at < audio.size(); at += chunk) {
                live.feed(std::span(audio).subspan(at, std::min(chunk, audio.size() - at)));
                std::this_thread::sleep_for(std::chrono::milliseconds(8));
            }
            live.finish();
        });
        std::string text;
        while (const std::optional<LiveEvent> event = live.read())
            text += event->stable + (event->end_of_turn ? "." : "");
        EXPECT_EQ(without_spaces(text), without_spaces(first + "." + second + "."));
    }
}

TEST(Loops, APhraseMustRepeatLongEnoughWithTheFocusStuck) {
    const Focus stuck = [](std::size_t) { return 7; }, moving = [](std::size_t index) { return 10 * index; };
    std::vector<Token> text{9, 8};
    for (std::size_t i = 0; i < 14; ++i) {
        text.push_back(static_cast<Token>(i % 3));
        EXPECT_FALSE(find_loop(text, 2.4, stuck));
    }
    text.push_back(2);
    EXPECT_EQ(find_loop(text, 2.4, stuck), 5U);

    EXPECT_FALSE(find_loop(text, 2.4, moving));
}

}  // namespace
}  // namespace vinostream::testing
