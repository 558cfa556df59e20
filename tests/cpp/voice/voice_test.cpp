#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

#include "vinostream/text2speech_pipeline.hpp"
#include "voice/phraser.hpp"
#include "voice/synthesizer.hpp"
#include "voice/tempo.hpp"

namespace vinostream::testing {
namespace {

/// Each id lasts two frames of four samples, which hold the id. A letter is its own phoneme, and "q" breaks it.
struct SpellingModel final : VoiceModel {
    struct Spelled final : Utterance {
        std::vector<float> render(std::size_t begin, std::size_t end) override {
            return {&samples[4 * begin], samples.data() + 4 * end};
        }
        std::vector<float> samples;
    };

    std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody&) override {
        EXPECT_LE(ids.size(), kMaxIds);
        if (std::ranges::count(ids, 'q')) throw Error("broken");
        auto utterance = std::make_unique<Spelled>();
        utterance->durations.assign(ids.size(), 2);
        for (const std::int64_t id : ids) utterance->samples.insert(utterance->samples.end(), 8, id);
        return utterance;
    }
    std::size_t samples_per_frame() const override { return 4; }
};

std::shared_ptr<Synthesizer> speller() {
    PhonemeIds ids;
    for (char32_t code = ' '; code <= 'z'; ++code) ids[{code}] = {code};
    const auto synthesizer = std::make_shared<Synthesizer>(
        Voice{{8, "en"}, [](const std::string& text) { return text; }, ids, std::make_unique<SpellingModel>()});
    synthesizer->engine->start();
    return synthesizer;
}

std::string sounded(const Speech& speech, double start, double end) {
    std::string letters;
    for (double time = start; time < end; ++time)
        if (const auto id = static_cast<char>(speech.samples.at(8 * time)); id != '_') letters += id;
    return letters;
}

std::string phrases_of(const std::string& text, bool is_english = true) {
    Phraser phraser(is_english);
    phraser.write(text);
    phraser.flush();
    std::string all;
    for (; phraser.has_phrase(); all.back() = '|')
        for (const WrittenWord& word : phraser.take())
            all += word.spoken + (word.pause ? word.pause + std::string(" ") : " ");
    return all;
}

const std::string kStory = "Well, it costs $3.50 **today**. Dr. Brown said so!\n\n- one more thing, and 😀 another ";

TEST(Phraser, GivesTheFirstClauseAloneAndThenSentences) {
    EXPECT_EQ(phrases_of("Yes, it is, I think. Ask Dr. Li, then."), "Yes,|it is, I think.|Ask Dr. Li, then.|");
    EXPECT_EQ(phrases_of("Im 20. Jahrhundert war es so.", false), "Im 20. Jahrhundert war es so.|");
}

TEST(Phraser, LeavesOutMarkdownAndEmoji) {
    EXPECT_EQ(phrases_of("# Title\n- **Bold** `code` 👍🏽\n- [a link](http://x.y/(z)) _here_"),
              "Title.|Bold code.|a link here.|");
    EXPECT_EQ(phrases_of("2*3"), "2 times 3.|");
}

TEST(Phraser, SaysPricesAsPeopleDo) {
    EXPECT_EQ(phrases_of("$3.50 £0.01 $2 million"), "3 dollars and 50 cents 1 penny 2 million dollars.|");
}

TEST(Tempo, TheWholeLastsAsLongAsTheSpeedSays) {
    const std::vector<float> lengths(100, 1.5f);
    for (const double speed : {0.25, 0.8, 1.0, 1.6, 4.0}) {
        const std::vector<std::size_t> frames = whole_frames(lengths, speed);
        EXPECT_EQ(std::reduce(frames.begin(), frames.end()), std::ceil(200 / speed));
    }
}

TEST(Voice, AWordsTimesHoldExactlyItsSound) {
    const Speech speech = Text2SpeechPipeline(speller()).generate(kStory);
    EXPECT_EQ(speech.text, kStory);
    ASSERT_EQ(speech.words.size(), 14);
    for (const SpokenWord& word : speech.words) EXPECT_EQ(kStory.substr(word.offset, word.text.size()), word.text);
    const SpokenWord &price = speech.words[3], &today = speech.words[4];
    EXPECT_EQ(sounded(speech, price.start, price.end), "3 dollars and 50 cents");
    EXPECT_EQ(sounded(speech, today.start, today.end), "today");
    EXPECT_EQ(speech.text_until(price.end - 0.01), "Well, it costs");
    EXPECT_EQ(speech.text_until(price.end), "Well, it costs $3.50");
}

TEST(Voice, HowTheTextIsCutChangesNoSample) {
    Text2SpeechPipeline voice(speller());
    const Speech whole = voice.generate(kStory);
    std::mt19937 random(0);
    for (int round = 0; round < 30; ++round) {
        TextFeed feed;
        const SpeechHandle handle = voice.submit(feed);
        for (std::size_t at = 0, size = 0; at < kStory.size(); at += size, std::this_thread::yield())
            feed.write(kStory.substr(at, size = random() % 7));
        feed.close();
        EXPECT_EQ(handle.result().samples, whole.samples);
        EXPECT_EQ(handle.result().text, kStory);
    }
}

TEST(Voice, RequestsThatWaitForTextHoldNobodyUp) {
    Text2SpeechPipeline voice(speller());
    std::vector<TextFeed> feeds(40);
    std::vector<SpeechHandle> waiting;
    for (TextFeed& feed : feeds) feed.write("one, two"), waiting.push_back(voice.submit(feed));
    EXPECT_EQ(waiting.back().read().at(0).text, "one,");
    EXPECT_EQ(voice.generate("three").text, "three");
    EXPECT_EQ(voice.get_metrics().requests, 40);
    voice.close();
    EXPECT_EQ(waiting[0].get_status(), GenerationStatus::CANCEL);
    EXPECT_FALSE(feeds[0].wait_until_wanted());
}

TEST(Voice, StopEndsTheResultWithTheItemThatItAnswered) {
    Speech heard;
    int items = 0;
    const Speech result = Text2SpeechPipeline(speller()).generate(kStory, {}, [&](const Speech& item) {
        heard.append(item);
        return ++items == 3;
    });
    EXPECT_EQ(items, 3);
    EXPECT_EQ(result.status, GenerationStatus::STOP);
    EXPECT_EQ(result.samples, heard.samples);
    EXPECT_EQ(result.text, heard.text);
}

TEST(Voice, ARequestThatFailsSpoilsNoOther) {
    const auto outcomes = Text2SpeechPipeline(speller()).generate_batch({"fine", "quite", "\u00df"}, {}, {}, true);
    EXPECT_EQ(std::get<Speech>(outcomes[0]).text, "fine");
    EXPECT_THROW(std::rethrow_exception(std::get<std::exception_ptr>(outcomes[1])), Error);
    EXPECT_EQ(std::get<Speech>(outcomes[2]).warnings.size(), 1);
}

TEST(Voice, TextWithoutAPauseLosesNothing) {
    const std::string text(1500, 'a');
    const Speech speech = Text2SpeechPipeline(speller()).generate(text);
    EXPECT_EQ(std::ranges::count(sounded(speech, 0, speech.duration()), 'a'), text.size());
    EXPECT_EQ(speech.text, text);
}

}  // namespace
}  // namespace vinostream::testing
