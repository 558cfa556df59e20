#include <random>
#include <thread>

#include "decoding/limits.hpp"
#include "fake_model.hpp"
#include "stream/replies.hpp"

namespace vinostream::testing {
namespace {

using namespace std::chrono_literals;

RequestSpec request(Tokens prompt, std::size_t new_tokens) {
    return {std::move(prompt), {.max_new_tokens = new_tokens}};
}

class Sound : public Conditioning {
public:
    explicit Sound(std::uint64_t identity, bool encoded = true) : encoded(encoded), identity_(identity) {}
    bool needs_encoding() const override { return !encoded; }
    std::uint64_t salt(std::size_t) const override { return identity_; }
    std::size_t longest_chunk(std::size_t position) const override { return 10 - position % 10; }

    bool encoded;

private:
    std::uint64_t identity_;
};

struct Rig {
    explicit Rig(const SchedulerConfig& config = {.num_kv_blocks = 64}) : engine(model, fake_tokenizer(), config) {}

    std::shared_ptr<FakeModel> model = std::make_shared<FakeModel>();
    TokenEngine engine;
};

TEST(Engine, ReachesEveryEnd) {
    Rig rig({.num_kv_blocks = 8, .block_size = 4});
    RequestSpec ends_itself = request({1, 2}, 20);
    ends_itself.config.stop_token_ids = {alone(request({1, 2}, 3)).tokens[2]};
    const auto completed = rig.engine.add(ends_itself);
    const auto capped = rig.engine.add(request({3}, 5));
    const auto out_of_room = rig.engine.add({Tokens(10, 4)});
    const auto ignored = rig.engine.add({Tokens(40, 5)});
    auto stopped = rig.engine.add({{6}});
    EXPECT_EQ(ignored.get_status(), GenerationStatus::IGNORED);
    EXPECT_EQ(capped.request_status(), RequestStatus::WAITING);
    rig.engine.step();
    EXPECT_EQ(capped.request_status(), RequestStatus::RUNNING);
    stopped.stop();
    drain(rig.engine);

    EXPECT_EQ(completed.request_status(), RequestStatus::COMPLETED);
    EXPECT_EQ(completed.result().finish_reason, GenerationFinishReason::STOP);
    EXPECT_EQ(capped.request_status(), RequestStatus::LENGTH_CAPPED);
    EXPECT_EQ(out_of_room.request_status(), RequestStatus::OVERLENGTH);
    EXPECT_EQ(out_of_room.result().status, GenerationStatus::FINISHED);
    EXPECT_EQ(out_of_room.result().finish_reason, GenerationFinishReason::LENGTH);
    EXPECT_EQ(out_of_room.result().tokens.size(), 22);
    EXPECT_CONTAINS(message_of([&] { ignored.result(); }), "needs room for 41, but the cache holds 32");
    EXPECT_EQ(stopped.request_status(), RequestStatus::ABORTED);
    EXPECT_EQ(stopped.read_all().at(0).tokens.size(), 1);
    stopped.cancel();
    EXPECT_TRUE(stopped.is_stopped());
}

TEST(Engine, ReadTimesOutOrEnds) {
    Rig rig;
    auto handle = rig.engine.add(request({1}, 2));
    EXPECT_THROW(handle.read(1ms), TimeoutError);
    EXPECT_THROW(handle.result(0ms), TimeoutError);
    drain(rig.engine);
    EXPECT_EQ(handle.read().at(0).text, handle.result().text);
    EXPECT_FALSE(handle.can_read());
    EXPECT_TRUE(handle.read().empty());
}

TEST(Engine, FeedsALongPromptInChunksWhileRepliesFlow) {
    Rig rig({.max_num_batched_tokens = 32, .num_kv_blocks = 128});
    rig.model->on_forward = [](std::span<const Chunk> chunks) {
        std::size_t tokens = 0;
        for (const Chunk& chunk : chunks) tokens += chunk.tokens.size();
        EXPECT_LE(tokens, 32);
    };
    std::vector<GenerationHandle> flowing;
    for (Token first = 0; first < 8; ++first) flowing.push_back(rig.engine.add(request({first}, 100)));
    const auto long_one = rig.engine.add(request(Tokens(400, 9), 1));
    while (!long_one.is_finished()) {
        rig.engine.step();
        for (auto& handle : flowing) ASSERT_EQ(handle.read(0s).at(0).tokens.size(), 1);
    }
    EXPECT_EQ(rig.engine.metrics().steps, (400 + 23) / 24);
}

TEST(Engine, StarvesNeitherLongNorShortPrompts) {
    Rig rig({.max_num_batched_tokens = 32, .num_kv_blocks = 256});
    const auto long_one = rig.engine.add(request(Tokens(400, 9), 1));
    const auto first_short = rig.engine.add(request(Tokens(8, 1), 1));
    rig.engine.step();
    EXPECT_TRUE(first_short.is_finished());

    std::vector<GenerationHandle> flood;
    for (int step = 1; step < 400 / 16; ++step) {
        for (int i = 0; i < 6; ++i) flood.push_back(rig.engine.add(request(Tokens(8, i), 1)));
        rig.engine.step();
    }
    EXPECT_TRUE(long_one.is_finished());
}

TEST(Engine, RecyclesTheYoungestAndChangesNoToken) {
    Rig rig({.num_kv_blocks = 10, .block_size = 4});
    const auto older = rig.engine.add(request({1}, 30)), younger = rig.engine.add(request({2}, 30));
    while (rig.engine.metrics().recycled_requests == 0) rig.engine.step();
    EXPECT_EQ(older.request_status(), RequestStatus::RUNNING);
    EXPECT_EQ(younger.request_status(), RequestStatus::RECYCLED);
    drain(rig.engine);
    EXPECT_EQ(younger.result().tokens, alone(request({2}, 30)).tokens);
}

TEST(Engine, FreesADroppedRequestInOneStep) {
    for (const int steps : {0, 1, 5}) {  // waiting, in prefill, decoding
        Rig rig({.max_num_batched_tokens = 16, .num_kv_blocks = 64});
        {
            const auto handle = rig.engine.add({Tokens(40, 1)});
            for (int i = 0; i < steps; ++i) rig.engine.step();
            EXPECT_EQ(rig.engine.metrics().used_blocks > 0, steps > 0);
        }
        rig.engine.step();
        EXPECT_EQ(rig.engine.metrics().used_blocks, 0);
        EXPECT_EQ(rig.engine.metrics().steps, steps);
        EXPECT_FALSE(rig.engine.has_requests());
    }
}

TEST(Engine, ReusesAPrefixOnlyUnderTheSameConditioning) {
    Rig rig;
    const auto cached_tokens = [&](std::uint64_t sound) {
        RequestSpec spec = request(Tokens(40, 7), 4);
        spec.conditioning = std::make_shared<Sound>(sound);
        const auto handle = rig.engine.add(spec);
        drain(rig.engine);
        EXPECT_EQ(handle.result().tokens, alone(spec).tokens);
        return handle.result().perf_metrics.num_cached_tokens;
    };
    EXPECT_EQ(cached_tokens(1), 0);
    EXPECT_EQ(cached_tokens(2), 0);
    EXPECT_EQ(cached_tokens(1), 32);
}

TEST(Engine, KeepsOneContextOfPrefixesByDefault) {
    Rig rig(SchedulerConfig{});
    BlockId highest = 0;
    rig.model->on_forward = [&](std::span<const Chunk> chunks) {
        highest = std::max(highest, std::ranges::max(chunks[0].blocks));
    };
    for (Token token = 0; token < 100; ++token) {
        const auto handle = rig.engine.add(request(Tokens(40, token), 1));
        drain(rig.engine);
    }
    EXPECT_LT(highest, 512 / 16 + 4);
}

TEST(Engine, EncodesOneConditioningInAStep) {
    Rig rig;
    std::vector<int> encoded;
    rig.model->on_forward = [&](std::span<const Chunk> chunks) {
        encoded.push_back(0);
        for (const Chunk& chunk : chunks)
            encoded.back() += !std::exchange(static_cast<Sound*>(chunk.conditioning)->encoded, true);
    };
    std::vector<GenerationHandle> handles;
    for (int i = 0; i < 3; ++i)
        handles.push_back(rig.engine.add({{1}, {.max_new_tokens = 2}, std::make_shared<Sound>(i, false)}));
    drain(rig.engine);
    EXPECT_EQ(encoded, (std::vector{1, 1, 1, 0}));
}

TEST(Engine, CutsChunksWhereTheConditioningSays) {
    Rig rig;
    const auto handle = rig.engine.add({Tokens(25, 1), {.max_new_tokens = 1}, std::make_shared<Sound>(1)});
    drain(rig.engine);
    EXPECT_EQ(rig.engine.metrics().steps, 3);
}

TEST(Engine, ComputesASequenceAgainWhenItBecomesLong) {
    const Tokens reply = alone(request(Tokens(6, 1), 12), {}, 10).tokens;
    EXPECT_NE(reply, alone(request(Tokens(6, 1), 12)).tokens);
    Tokens text(6, 1);
    for (const Token token : reply) {
        EXPECT_EQ(alone(request(text, 1), {}, 10).tokens[0], token);
        text.push_back(token);
    }
}

TEST(Engine, ShowsAnObserverEachPositionOnce) {
    Rig rig({.max_num_batched_tokens = 5, .num_kv_blocks = 64, .block_size = 2});
    for (const bool prefill_only : {true, false}) {  // the second time, the prompt is in the cache
        std::vector<std::size_t> seen;
        RequestSpec spec = request(Tokens(12, 3), 2);
        spec.observer = [&](std::size_t position, std::span<const float>) { seen.push_back(position); };
        spec.observe_from = 5;
        spec.prefill_only = prefill_only;
        const auto handle = rig.engine.add(spec);
        drain(rig.engine);
        EXPECT_EQ(seen, (std::vector<std::size_t>{5, 6, 7, 8, 9, 10, 11}));
        EXPECT_EQ(handle.result().tokens, prefill_only ? Tokens{} : alone(request(Tokens(12, 3), 2)).tokens);
    }
}

TEST(Engine, SurvivesAFailingModelAndAFailingRequest) {
    Rig rig;
    rig.model->on_forward = [](std::span<const Chunk>) { throw std::runtime_error("out of luck"); };
    const auto unlucky = rig.engine.add(request({1}, 3));
    drain(rig.engine);
    EXPECT_EQ(unlucky.get_status(), GenerationStatus::FAILED);
    EXPECT_EQ(message_of<std::runtime_error>([&] { unlucky.result(); }), "out of luck");

    rig.model->on_forward = nullptr;
    RequestSpec impossible = request({1}, 3);
    for (Token token = 0; token < Token{kVocabulary}; ++token) impossible.config.logit_bias[token] = kRuledOut;
    const auto failed = rig.engine.add(impossible), fine = rig.engine.add(request({1}, 3));
    drain(rig.engine);
    EXPECT_CONTAINS(message_of<Error>([&] { failed.result(); }), "no token can come next");
    EXPECT_EQ(fine.result().tokens.size(), 3);
    EXPECT_EQ(rig.engine.metrics().used_blocks, 0);
}

TEST(Engine, ClosingCancelsAndRefuses) {
    Rig rig;
    const auto handle = rig.engine.add({{1}});
    bool told = false;
    handle.when_finished([&] { told = true; });
    rig.engine.close();
    EXPECT_TRUE(told);
    EXPECT_TRUE(handle.is_cancelled());
    EXPECT_EQ(rig.model.use_count(), 1);
    EXPECT_CONTAINS(message_of<Error>([&] { rig.engine.add({{1}}); }), "closed");
}

// The property test: whatever else happens, a request gets the tokens that it gets alone.

class Chaos {
public:
    Chaos(unsigned seed, bool hybrid) : random_(seed) {
        scheduler_ = {
            .max_num_batched_tokens = between(3, 24), .max_num_seqs = between(3, 8), .block_size = between(1, 6)};
        scheduler_.num_kv_blocks = between(20, 64) / *scheduler_.block_size;
        if (hybrid) {
            layers_ = random_layers();
            *scheduler_.num_kv_blocks += between(3, 8) * (1 + 4 / *scheduler_.block_size);  // for the states
        }
        scheduler_.enable_prefix_caching = !one_in(4);
        std::shared_ptr<FakeModel> draft_model;
        if (one_in(2)) {
            draft_model = std::make_shared<FakeModel>(hybrid && one_in(3) ? random_layers() : layers_);
            draft_model->facts.parameters = 1;
            draft_model->noise = one_in(2) ? 0 : draft_model->noise;
        }
        const auto model = std::make_shared<FakeModel>(layers_);
        model->facts.long_above = long_above_ = one_in(4) ? between(5, 20) : 0;
        limits_ = Limits::choose(scheduler_, *model, draft_model.get());
        engine.emplace(model, fake_tokenizer(), scheduler_, draft_model);
    }

    void act() {
        const std::size_t action = between(0, 19);
        if (action < 4) return add();
        if (action > 5 || callers_.empty()) return step();
        Caller& caller = *callers_[between(0, callers_.size() - 1)];
        if (caller.delivery || !caller.handle) return;
        if (action == 4) return one_in(2) ? caller.handle->stop() : caller.handle->cancel();
        if (one_in(2)) return caller.handle.reset();
        for (const GenerationOutput& output : caller.channel->read()) caller.texts[output.index] += output.text;
    }

    void finish_and_check() {
        while (engine->has_requests()) step();
        EXPECT_EQ(engine->metrics().used_blocks, 0);
        for (const auto& caller : callers_) check(*caller);
    }

    std::optional<TokenEngine> engine;
    std::size_t accepted_tokens = 0, cached_tokens = 0, cut_replies = 0;

private:
    struct Caller {
        RequestSpec spec;
        std::shared_ptr<ReplyChannel> channel;
        std::optional<GenerationHandle> handle;
        RequestStatus last_status = RequestStatus::WAITING;
        std::map<std::size_t, std::string> texts;
        std::shared_ptr<Recorder> recorder;
        std::optional<ReplyDelivery> delivery;
    };

    std::size_t between(std::size_t low, std::size_t high) { return low + random_() % (high - low + 1); }
    bool one_in(std::size_t odds) { return between(1, odds) == 1; }

    FakeLayers random_layers() {
        const std::size_t window = one_in(2) ? between(1, 9) : 0;
        return {.full = !one_in(4), .window = window, .state = window && one_in(3) ? 0 : between(1, 4)};
    }

    RequestSpec random_request() {
        RequestSpec spec{Tokens(between(1, one_in(10) ? 70 : 14), 'a')};  // prompts share their starts
        for (std::size_t i = between(0, spec.prompt.size()); i < spec.prompt.size(); ++i)
            spec.prompt[i] = FakeModel::kAlphabet[between(0, 5)];
        if (one_in(5)) spec.conditioning = std::make_shared<Sound>(between(1, 2));
        GenerationConfig& config = spec.config;
        config = {
            .max_new_tokens = between(1, 20), .eos_token_id = {kEos}, .ignore_eos = one_in(2), .rng_seed = random_()};
        if (one_in(3)) config.stop_strings = {"\nUser:", one_in(2) ? "cab" : "bc"};
        if (one_in(4)) config.repetition_penalty = 1.3;
        if (one_in(4)) {
            config.num_beams = between(2, 3);
            config.num_return_sequences = between(1, 2);
            return spec;
        }
        config.do_sample = one_in(2);
        config.top_p = one_in(2) ? 1 : 0.8;
        config.prompt_lookup = one_in(3);
        if (config.do_sample && one_in(3)) config.num_return_sequences = 3;
        if (one_in(6)) config.dola_layers = "high";
        return spec;
    }

    void add() {
        Caller& caller = *callers_.emplace_back(new Caller{random_request()});
        caller.channel = caller.handle.emplace(engine->add(caller.spec)).channel();
        if (caller.spec.config.num_return_sequences > 1 || !one_in(4)) return;

        const auto answer = [at = between(1, 12), kind = between(0, 3), slow = one_in(4)](std::size_t count) {
            if (slow) std::this_thread::sleep_for(50us);
            if (count == at && kind == 3) throw std::range_error("the streamer failed");
            return count == at ? static_cast<StreamingStatus>(kind) : StreamingStatus::RUNNING;
        };
        if (one_in(2)) {
            caller.recorder = std::make_shared<Recorder>();
            caller.recorder->answer = answer;
            caller.delivery.emplace(*caller.handle, caller.recorder);
        } else {
            const auto take = [&caller, answer, count = 0](const std::string& piece) mutable {
                EXPECT_TRUE(utf8::is_valid(piece));
                caller.texts[0] += piece;
                return answer(++count);
            };
            caller.delivery.emplace(*caller.handle, std::make_shared<TextStreamer>(fake_tokenizer(), take));
        }
    }

    void step() {
        engine->step();
        engine->check_invariants();
        for (const auto& caller : callers_) {
            const RequestStatus status = caller->channel->request_status();
            EXPECT_TRUE(!is_finished(caller->last_status) || status == caller->last_status);
            caller->last_status = status;
        }
    }

    void check(Caller& caller) {
        if (caller.channel->status() == GenerationStatus::IGNORED) {
            EXPECT_THROW(is_hybrid() ? caller.channel->result() : alone(caller.spec, scheduler_),
                         std::invalid_argument);
            return;
        }
        GenerationResult result;
        try {
            result = caller.delivery ? caller.delivery->result() : caller.channel->result();
        } catch (const std::range_error&) {
            EXPECT_TRUE(!caller.recorder || caller.recorder->ends == 1);
            return;
        }
        if (!caller.delivery)
            for (const GenerationOutput& output : caller.channel->read()) caller.texts[output.index] += output.text;
        if (caller.recorder) {
            EXPECT_EQ(caller.recorder->tokens, result.tokens);
            EXPECT_EQ(caller.recorder->ends, 1);
        }

        const GenerationResult expected = is_hybrid() ? with_room(caller) : alone(caller.spec, scheduler_, long_above_);
        for (const GenerationOutput& sequence : result.sequences) {
            Tokens tokens = expected.sequences[sequence.index].tokens;
            if (result.status != GenerationStatus::FINISHED) tokens.resize(sequence.tokens.size());
            EXPECT_EQ(sequence.tokens, tokens);
            EXPECT_TRUE(fake_tokenizer().decode(sequence.tokens).starts_with(sequence.text));
            EXPECT_TRUE(caller.recorder || caller.texts[sequence.index] == sequence.text);
        }
        EXPECT_TRUE(result.status != GenerationStatus::FINISHED || result.scores == expected.scores);
        accepted_tokens += result.perf_metrics.num_accepted_tokens;
        cached_tokens += result.perf_metrics.num_cached_tokens;
        cut_replies += result.status != GenerationStatus::FINISHED;
    }

    bool is_hybrid() const { return layers_.window || layers_.state; }

    /// With several kinds of cache, the room for a reply also depends on the step and on the draft model. So the reply
    /// alone gets a large cache, and the same room as a limit.
    GenerationResult with_room(const Caller& caller) const {
        RequestSpec spec = caller.spec;
        const std::size_t room = limits_.cache_room(spec.prompt.size(), spec.width()) - spec.prompt.size();
        spec.config.max_new_tokens = std::min(*spec.config.max_new_tokens, room);
        return alone(spec, {.num_kv_blocks = 64}, long_above_, layers_);
    }

    std::mt19937 random_;
    FakeLayers layers_;
    Limits limits_;
    SchedulerConfig scheduler_;
    std::size_t long_above_;
    std::vector<std::unique_ptr<Caller>> callers_;
};

void check_interleavings(bool hybrid) {
    constexpr unsigned kRuns = 2000 / kSlowdown;
    std::size_t recycled = 0, accepted = 0, cached = 0, cut = 0;
    for (unsigned seed = 0; seed < kRuns && !::testing::Test::HasFailure(); ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Chaos chaos(seed, hybrid);
        for (int i = 0; i < 30; ++i) chaos.act();
        chaos.finish_and_check();
        recycled += chaos.engine->metrics().recycled_requests;
        accepted += chaos.accepted_tokens;
        cached += chaos.cached_tokens;
        cut += chaos.cut_replies;
    }
    for (const std::size_t count : {recycled, accepted, cached, cut})
        EXPECT_GT(count, kRuns / 4);  // it went everywhere
}

TEST(Engine, GivesEachRequestItsOwnTokensInAnyInterleaving) {
    check_interleavings(false);
}

TEST(Engine, GivesEachRequestItsOwnTokensInAnyInterleavingWithStateAndWindows) {
    check_interleavings(true);
}

}  // namespace
}  // namespace vinostream::testing
