#include <numeric>
#include <thread>

#include "fake_model.hpp"
#include "pipelines/text_generator.hpp"
#include "text/reply_text.hpp"
#include "vinostream/continuous_batching_pipeline.hpp"

namespace vinostream::testing {
namespace {

using namespace std::chrono_literals;
using Pieces = std::vector<std::string>;

std::shared_ptr<TextGenerator> generator(std::shared_ptr<Model> model, std::shared_ptr<Model> draft_model = nullptr) {
    const auto format = [](const std::vector<Message>& messages) {
        std::string text;
        for (const Message& message : messages) text += message.role + ":" + message.content + ";";
        return text + ">";
    };
    return std::make_shared<TextGenerator>(std::move(model), fake_tokenizer(), GenerationConfig{.eos_token_id = {kEos}},
                                           LLMOptions{.chat_formatter = format}, std::move(draft_model));
}

LLMPipeline saying(Tokens script) {
    return LLMPipeline(generator(scripted(std::move(script))));
}

void wait_until_idle(const LLMPipeline& llm) {
    while (llm.get_metrics().requests > 0) std::this_thread::sleep_for(100us);
}

/// The pieces of a reply, which a callback and a stream must agree on.
Pieces pieces_of(Tokens script, const GenerationConfig& config = {}) {
    LLMPipeline llm = saying(std::move(script));
    Pieces called, iterated;
    const GenerationResult result =
        llm.generate("q", config, [&](const std::string& piece) { called.push_back(piece); });
    for (const std::string& piece : llm.stream("q", config)) iterated.push_back(piece);
    EXPECT_EQ(called, iterated);
    EXPECT_EQ(std::accumulate(called.begin(), called.end(), std::string()), result.text);
    return called;
}

TEST(Streaming, NeverSplitsACharacter) {
    EXPECT_EQ(pieces_of(bytes("é日")), (Pieces{"é", "日"}));
    EXPECT_EQ(pieces_of({word("a\xC3"), 0xA9, word("\xF0\x9F"), word("\x99\x82")}), (Pieces{"a", "é", "🙂"}));
    EXPECT_EQ(pieces_of(bytes("a🙂"), {.max_new_tokens = 3}), (Pieces{"a", "\uFFFD"}));
    EXPECT_EQ(pieces_of({0xE6, 'a', 0xFF}), (Pieces{"\uFFFDa", "\uFFFD"}));
}

TEST(Streaming, DeliversNoPartOfAStopString) {
    const Tokens turn = {'a', word("x\nUs"), word("er:y"), 'z'};
    EXPECT_EQ(pieces_of(turn, {.stop_strings = {"\nUser:"}}), (Pieces{"a", "x"}));
    EXPECT_EQ(pieces_of(turn, {.stop_strings = {"\nUser:"}, .include_stop_str_in_output = true}),
              (Pieces{"a", "x", "\nUser:"}));
    EXPECT_EQ(pieces_of({'x', word("abc")}, {.stop_strings = {"b", "abc"}}), (Pieces{"x"}));
    EXPECT_EQ(pieces_of(bytes("xaabc"), {.ignore_eos = true, .stop_strings = {"abc", "ab"}}), (Pieces{"x", "a"}));
    EXPECT_EQ(pieces_of(bytes("x"), {.ignore_eos = true, .stop_strings = {"<eos>"}}), (Pieces{"x"}));
}

TEST(Streaming, DeliversANearMatchOnce) {
    EXPECT_EQ(pieces_of(bytes("abxab"), {.stop_strings = {"abc"}}), (Pieces{"abx", "ab"}));
}

TEST(Streaming, EndsTheResultWithTheAnswerThoughTheEngineHasFinished) {
    for (const StreamingStatus answer : {StreamingStatus::STOP, StreamingStatus::CANCEL}) {
        LLMPipeline llm = saying(bytes("abcdéfghij"));
        Chat chat = llm.chat("s");
        int pieces = 0;
        const GenerationResult result = chat.generate("q", {}, [&](const std::string&) {
            wait_until_idle(llm);
            return ++pieces == 5 ? answer : StreamingStatus::RUNNING;
        });
        EXPECT_EQ(pieces, 5);
        EXPECT_EQ(result.text, "abcdé");
        EXPECT_EQ(result.tokens, bytes("abcdé"));
        EXPECT_EQ(result.status, answer == StreamingStatus::STOP ? GenerationStatus::STOP : GenerationStatus::CANCEL);
        std::vector<Message> history = {{"system", "s"}, {"user", "q"}, {"assistant", "abcdé"}};
        history.resize(answer == StreamingStatus::STOP ? 3 : 1);
        EXPECT_EQ(chat.history(), history);
    }
}

TEST(Streaming, CountsAnAnswerToTheLastPieceAndGivesNothingAfterOne) {
    LLMPipeline llm = saying(bytes("xyab"));
    const GenerationConfig config{.stop_strings = {"abc", "yz"}};
    const auto cancel_at_flush = [](const std::string& piece) {
        return piece == "ab" ? StreamingStatus::CANCEL : StreamingStatus::RUNNING;
    };
    EXPECT_EQ(llm.generate("q", config, cancel_at_flush).status, GenerationStatus::CANCEL);

    Pieces pieces;  // "y" is released by the token "a", which is then withheld
    const GenerationResult result =
        llm.generate("q", config, [&](const std::string& piece) { return pieces.emplace_back(piece) == "y"; });
    EXPECT_EQ(pieces, (Pieces{"x", "y"}));
    EXPECT_EQ(result.tokens, bytes("xy"));
}

TEST(Streaming, CoversABrokenCharacterWithTheShortestRun) {
    EXPECT_EQ(tokens_covering({fake_tokenizer()}, Tokens{'a', 0xE6, 0xE6, 'b'}, "a\uFFFD"), 2);
    EXPECT_EQ(tokens_covering({fake_tokenizer()}, bytes("a\uFFFDb"), "a\uFFFD"), 2);  // one byte of it decodes alike
    EXPECT_EQ(tokens_covering({fake_tokenizer()}, Tokens{kEos, word("abc"), kEos}, "a"), 2);
}

TEST(Streaming, CountsAnAnsweredListWholeUnlessTheDefaultSplitsIt) {
    struct TakesLists : Recorder {
        using Recorder::put;
        StreamingStatus put(const Tokens& list) override {
            tokens.insert(tokens.end(), list.begin(), list.end());
            return StreamingStatus::STOP;
        }
    };
    const Tokens script = bytes("abcdefghijklmnop");
    const auto draft_model = scripted(script);
    draft_model->facts.parameters = 1;
    LLMPipeline llm(generator(scripted(script), draft_model));
    const GenerationConfig config{.num_assistant_tokens = 3};

    const auto lists = std::make_shared<TakesLists>();
    EXPECT_EQ(llm.generate("q", config, lists).text, "abcde");
    EXPECT_EQ(lists->tokens, bytes("abcde"));

    const auto single = std::make_shared<Recorder>();
    single->answer = [](std::size_t count) { return count == 3 ? StreamingStatus::STOP : StreamingStatus::RUNNING; };
    EXPECT_EQ(llm.generate("q", config, single).text, "abc");
    EXPECT_EQ(single->get_streaming_status(), StreamingStatus::STOP);
    EXPECT_EQ(llm.generate("q", GenerationConfig{.stop_strings = {"cd"}}).tokens, bytes("abcd"));
    EXPECT_EQ(llm.generate("q", GenerationConfig{.stop_token_ids = {'c'}}).tokens, bytes("ab"));
    EXPECT_EQ(llm.generate("q", GenerationConfig{.max_new_tokens = 3}).tokens, bytes("abc"));
}

TEST(Streaming, PassesOnAStreamersExceptionAndEndsItOnce) {
    struct FailsInEnd : Recorder {
        void end() override {
            ++ends;
            throw std::range_error("in end");
        }
    };
    LLMPipeline llm = saying(bytes("abc"));
    const auto in_end = std::make_shared<FailsInEnd>(), in_both = std::make_shared<FailsInEnd>();
    in_both->answer = [](std::size_t) -> StreamingStatus { throw std::range_error("in put"); };
    Chat chat = llm.chat();
    EXPECT_EQ(message_of<std::range_error>([&] { chat.generate("q", {}, in_end); }), "in end");
    EXPECT_EQ(message_of<std::range_error>([&] { chat.generate("q", {}, in_both); }), "in put");
    EXPECT_EQ(in_end->ends + in_both->ends, 2);
    EXPECT_TRUE(chat.history().empty());
    EXPECT_EQ(chat.generate("q").text, "abc");
}

TEST(Streaming, EndsAStreamerWhoseRequestWasRefused) {
    LLMPipeline llm = saying(bytes("abc"));
    const auto streamer = std::make_shared<Recorder>();
    EXPECT_THROW(llm.generate("q", GenerationConfig{.top_p = 0}, streamer), std::invalid_argument);
    EXPECT_THROW(llm.generate(Tokens(600, 1), {}, streamer), std::invalid_argument);
    EXPECT_THROW(llm.generate("q", GenerationConfig{.do_sample = true, .num_return_sequences = 2}, streamer),
                 std::invalid_argument);
    EXPECT_THROW(llm.generate(std::vector<Prompt>{"a", "b"}, {}, {streamer, streamer}), std::invalid_argument);
    EXPECT_EQ(streamer->ends, 4);
}

TEST(Streaming, LetsAStreamerCallAndCloseItsPipeline) {
    LLMPipeline llm = saying(bytes("abc"));
    llm.generate("q", {}, [&](const std::string&) { EXPECT_EQ(llm.generate("again").text, "abc"); });
    Chat chat = llm.chat();
    EXPECT_THROW(chat.generate("q", {}, [&](const std::string&) { chat.generate("again"); }), Error);
    std::string got;
    const GenerationResult result = llm.generate("q", {}, [&](const std::string& piece) {
        llm.close();
        got += piece;
    });
    EXPECT_EQ(result.text, got);
    EXPECT_THROW(llm.generate("q"), Error);
}

TEST(Streaming, SharesBatchesBetweenThreads) {
    LLMPipeline llm(generator(std::make_shared<FakeModel>()));
    std::vector<std::jthread> threads;
    for (Token first = 0; first < 6; ++first) {
        threads.emplace_back([&llm, first] {
            const RequestSpec spec{{first}, {.max_new_tokens = 30, .ignore_eos = true}};
            for (int i = 0; i < 5; ++i) {
                const auto streamer = std::make_shared<Recorder>();
                EXPECT_EQ(llm.generate(spec.prompt, spec.config, streamer).tokens, alone(spec).tokens);
                EXPECT_EQ(streamer->tokens.size(), 30);
                llm.submit(spec.prompt).read();
            }
        });
    }
}

TEST(Stream, StopKeepsWhatWasYieldedAndDroppingCancels) {
    LLMPipeline llm = saying(bytes("one two"));
    Chat chat = llm.chat();
    chat.stream("dropped").next();
    EXPECT_TRUE(chat.history().empty());

    TextStream stream = chat.stream("q");
    wait_until_idle(llm);
    for (int i = 0; i < 5; ++i) stream.next();
    EXPECT_THROW(chat.generate("too early"), Error);
    stream.stop();
    EXPECT_FALSE(stream.next());
    EXPECT_EQ(stream.result().status, GenerationStatus::STOP);
    EXPECT_EQ(chat.history().back().content, "one t");
    chat.keep("one");
    EXPECT_THROW(chat.keep("two"), std::invalid_argument);
    EXPECT_EQ(chat.history().back().content, "one");
}

TEST(Chat, KeepActsOnTheInterruptedTurnOrRefuses) {
    LLMPipeline llm = saying(bytes("one two"));
    Chat chat = llm.chat();
    chat.generate("first");
    chat.stream("dropped").next();
    EXPECT_THROW(chat.keep("one"), std::invalid_argument);  // only "o" was delivered
    chat.keep("");
    TextStream open = chat.stream("open");
    open.next();
    chat.keep("o");
    EXPECT_FALSE(open.next());
    const std::vector<Message> history = {{"user", "first"}, {"assistant", "one two"}, {"user", "dropped"},
                                          {"assistant", ""}, {"user", "open"},         {"assistant", "o"}};
    EXPECT_EQ(chat.history(), history);

    EXPECT_THROW(chat.generate(std::string(600, 'q')), std::invalid_argument);
    EXPECT_THROW(chat.keep(""), std::invalid_argument);
    chat.stream("dropped").next();
    chat.set_history({history[0], history[1]});
    EXPECT_THROW(chat.keep(""), std::invalid_argument);
    EXPECT_EQ(chat.history().back().content, "one two");
}

TEST(Chat, AnEmptySystemMessageIsNoneForStartChat) {
    LLMPipeline llm = saying(bytes("ok"));
    llm.start_chat("");
    EXPECT_EQ(llm.generate("q").perf_metrics.num_input_tokens, std::string("user:q;>").size());
}

TEST(Batch, AStreamersExceptionCancelsTheRestUnlessExceptionsAreReturned) {
    ContinuousBatchingPipeline pipeline(generator(scripted(bytes("abc"))));
    const auto fail = [](const std::string&) { throw std::range_error("in put"); };
    const auto refused = std::make_shared<Recorder>();
    const auto outcomes = pipeline.generate_batch({"x", "", "y"}, {}, {nullptr, refused, fail}, true);
    EXPECT_EQ(std::get<GenerationResult>(outcomes[0]).text, "abc");
    EXPECT_THROW(std::rethrow_exception(std::get<1>(outcomes[1])), std::invalid_argument);
    EXPECT_THROW(std::rethrow_exception(std::get<1>(outcomes[2])), std::range_error);
    EXPECT_EQ(refused->ends, 1);

    const auto model = scripted(bytes("abc"));
    LLMPipeline llm(generator(model));
    model->on_forward = [&](std::span<const Chunk> chunks) {
        // The first reply can end only by being cancelled.
        if (chunks.size() == 2 && chunks[1].position > 12) wait_until_idle(llm);
    };
    EXPECT_THROW(llm.generate(std::vector<Prompt>{"x", "y"}, GenerationConfig{.ignore_eos = true}, {nullptr, fail}),
                 std::range_error);
    llm.close();
}

TEST(Chat, ReusesItsPrefixAndSurvivesOutgrowingTheContext) {
    LLMPipeline llm = saying(bytes("ok"));
    llm.start_chat(std::string(200, 's'));
    llm.generate("q", {}, [](const std::string&) { return StreamingStatus::CANCEL; });
    EXPECT_GE(llm.generate("q").perf_metrics.num_cached_tokens, 200);
    EXPECT_CONTAINS(message_of([&] { llm.generate(std::string(400, 'q')); }), "context holds 512");
    EXPECT_EQ(llm.generate("q").perf_metrics.num_input_tokens,
              std::string("system:;user:q;assistant:ok;user:q;>").size() + 200);
    llm.finish_chat();
    EXPECT_EQ(llm.generate("q").perf_metrics.num_input_tokens, std::string("user:q;>").size());
}

TEST(ContinuousBatching, MovesOnlyWhenStepped) {
    ContinuousBatchingPipeline pipeline(generator(scripted(bytes("abc"))));
    auto handle = pipeline.add_request(7, "q");
    EXPECT_THROW(pipeline.add_request(7, "q"), std::invalid_argument);
    EXPECT_FALSE(handle.can_read());
    pipeline.step();
    EXPECT_EQ(handle.read().at(0).text, "a");
    const auto results = pipeline.generate({"x", "y"}, {{.max_new_tokens = 1}, {}});
    EXPECT_EQ(results[0].text + results[1].text, "aabc");
    EXPECT_FALSE(pipeline.has_non_finished_requests());
    EXPECT_EQ(pipeline.add_request(7, "q").request_status(), RequestStatus::WAITING);
}

}  // namespace
}  // namespace vinostream::testing
