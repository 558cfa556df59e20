#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

#include "text/utf8.hpp"
#include "vinostream/text2speech_pipeline.hpp"
#include "voice/phraser.hpp"
#include "voice/synthesizer.hpp"
#include "voice/tempo.hpp"

namespace vinostream::testing {
namespace {

/// Each id lasts eight samples, which hold the id. A letter is its own phoneme, and "q" breaks it.
struct SpellingVoice final : Voice {
    static constexpr std::size_t kMost = 300;

    struct Spelled final : Utterance {
        std::vector<float> render() override { return whole->render(); }
        std::optional<WholeUtterance> whole;
    };

    std::u32string phonemize(const std::string& text, std::size_t) const override { return utf8::decode(text); }
    std::u32string adopt(const std::string& ipa, std::size_t) const override { return utf8::decode(ipa); }
    std::size_t max_phonemes(const Prosody&) const override { return kMost; }
    PhonemeTokens tokenize(std::u32string_view phonemes) const override {
        PhonemeTokens tokens;
        for (std::size_t i = 0; i < phonemes.size(); ++i)
            phonemes[i] > 'z' ? tokens.unknown.push_back(i) : tokens.append(std::vector<std::int64_t>{phonemes[i]}, i);
        tokens.append(std::vector<std::int64_t>{'_'});
        return tokens;
    }
    std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody&) override {
        EXPECT_LE(ids.size(), kMost + 1);
        if (std::ranges::count(ids, 'q')) throw Error("broken");
        std::vector<float> samples;
        for (const std::int64_t id : ids) samples.insert(samples.end(), 8, id);
        auto utterance = std::make_unique<Spelled>();
        utterance->durations.assign(ids.size(), 8);
        utterance->whole.emplace(std::move(samples), 64);
        return utterance;
    }
};

std::shared_ptr<Synthesizer> speller() {
    const auto voice = std::make_shared<SpellingVoice>();
    voice->info = {8, "en"};
    const auto synthesizer = std::make_shared<Synthesizer>(voice);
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
    Phraser phraser({is_english});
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
    EXPECT_EQ(phrases_of("Yes, it is, I think. Ask Dr. Li, then."), "Yes,|it is, I think.|Ask doctor Li, then.|");
    EXPECT_EQ(phrases_of("Im 20. Jahrhundert war es so.", false), "Im 20. Jahrhundert war es so.|");
}

TEST(Phraser, LeavesOutMarkdownAndEmoji) {
    EXPECT_EQ(phrases_of("# Title\n- **Bold** `code` 👍🏽\n- [a link](http://x.y/(z)) _here_"),
              "Title.|Bold code.|a link here.|");
    EXPECT_EQ(phrases_of("2*3"), "two times three.|");
}

TEST(Phraser, SaysPricesAsPeopleDo) {
    EXPECT_EQ(phrases_of("$3.50 £0.01 $2 million"), "three dollars and fifty cents one penny two million dollars.|");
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
    EXPECT_EQ(sounded(speech, price.start, price.end), "three dollars and fifty cents");
    EXPECT_EQ(sounded(speech, today.start, today.end), "today");
    EXPECT_EQ(speech.text_until(price.end - 0.01), "Well, it costs");
    EXPECT_EQ(speech.text_until(price.end), "Well, it costs $3.50");
}

TEST(Voice, HowTheTextIsCutChangesNoSample) {
    Text2SpeechPipeline voice(speller());
    const std::string text =
        kStory + "No. 7, Elm St. It is 3 - 5 km/h at 4 p.m. No.\r\n\r\n# [A](http://b.c) $2 million";
    const Speech whole = voice.generate(text);
    std::mt19937 random(0);
    for (int round = 0; round < 30; ++round) {
        TextFeed feed;
        const SpeechHandle handle = voice.submit(feed);
        for (std::size_t at = 0, size = 0; at < text.size(); at += size, std::this_thread::yield())
            feed.write(text.substr(at, size = random() % 7));
        feed.close();
        EXPECT_EQ(handle.result().samples, whole.samples);
        EXPECT_EQ(handle.result().text, text);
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
