// What state and sliding windows cost. That they change no token is the property test's to show.

#include "fake_model.hpp"

namespace vinostream::testing {
namespace {

/// As in Qwen3.5, a state takes as much memory as a hundred blocks.
constexpr FakeLayers kLargeState{.state = 400};

struct HybridRig {
    HybridRig(FakeLayers layers, const SchedulerConfig& config)
        : layers(layers), model(std::make_shared<FakeModel>(layers)), engine(model, fake_tokenizer(), config) {}

    /// Checks the reply against the one that is computed with no cache to draw on.
    GenerationResult ask(const Tokens& prompt, std::size_t new_tokens) {
        const RequestSpec spec{prompt, {.max_new_tokens = new_tokens}};
        const auto handle = engine.add(spec);
        drain(engine);
        EXPECT_EQ(handle.result().tokens, alone(spec, {}, 0, layers).tokens);
        return handle.result();
    }

    std::size_t computed_for(const Tokens& prompt) {
        return prompt.size() - ask(prompt, 1).perf_metrics.num_cached_tokens;
    }

    FakeLayers layers;
    std::shared_ptr<FakeModel> model;
    TokenEngine engine;
};

Tokens joined(Tokens first, std::span<const Token> second, std::size_t more, Token filler) {
    first.insert(first.end(), second.begin(), second.end());
    first.insert(first.end(), more, filler);
    return first;
}

TEST(CacheKinds, AChatsNextTurnComputesOnlyItsNewTokens) {
    for (const FakeLayers layers : {kLargeState, {.window = 9}, {false, 9}, {false, 0, 3}, {true, 9, 400}}) {
        HybridRig rig(layers, {.block_size = 4});
        Tokens history(37, 1);
        for (std::size_t turn = 0; turn < 5; ++turn) {
            const GenerationResult reply = rig.ask(history, 30 + turn);
            if (turn > 0) {
                EXPECT_LE(history.size() - reply.perf_metrics.num_cached_tokens, 11 + 4);
            }
            history = joined(history, reply.tokens, 11, 2);
        }
    }
}

TEST(CacheKinds, KeepingAPartOfAReplyGoesBackAboutAsFarAsWasDropped) {
    for (const std::size_t dropped : {1, 7, 20, 55, 130, 200}) {
        HybridRig rig(kLargeState, {.block_size = 4});
        const Tokens prompt(101, 1), reply = rig.ask(prompt, 200).tokens;
        const std::size_t again = rig.computed_for(joined(prompt, std::span(reply).first(200 - dropped), 1, 2)) - 1;
        EXPECT_LE(again, std::min(2 * dropped, 200 - dropped) + 4) << dropped;
    }
}

TEST(CacheKinds, ASystemPromptGetsASnapshotWhereTwoTextsPart) {
    HybridRig rig(kLargeState, {.block_size = 4});
    const Tokens system(44, 1);
    EXPECT_EQ(rig.computed_for(joined(system, {}, 300, 2)), 344);
    rig.computed_for(joined(system, {}, 300, 3));
    EXPECT_EQ(rig.computed_for(joined(system, {}, 300, 4)), 300);
}

TEST(CacheKinds, SnapshotsCountAgainstTheBudget) {
    HybridRig rig(kLargeState, {.num_kv_blocks = 350, .block_size = 4});
    std::set<BlockId> states;
    rig.model->on_forward = [&](std::span<const Chunk> chunks) {
        states.insert(chunks[0].state.current);
        states.insert(chunks[0].state.snapshots.begin(), chunks[0].state.snapshots.end());
    };
    for (Token token = 0; token < 10; ++token) rig.ask(Tokens(90, token), 20);
    EXPECT_EQ(states.size(), 3);
    EXPECT_CONTAINS(message_of([] { HybridRig(kLargeState, {.num_kv_blocks = 100, .block_size = 4}); }),
                    "the state of one sequence");
}

TEST(CacheKinds, ASlidingLayerFreesTheBlocksBehindItsWindow) {
    HybridRig rig({false, 9}, {.num_kv_blocks = 6, .block_size = 4});
    EXPECT_EQ(rig.ask(Tokens(200, 1), 300).tokens.size(), 300);
}

TEST(CacheKinds, DraftsAreAcceptedWithStateInBothModels) {
    const auto draft_model = std::make_shared<FakeModel>(kLargeState);
    draft_model->facts.parameters = 1;
    std::size_t read_by_drafter = 0;
    draft_model->on_forward = [&](std::span<const Chunk> chunks) { read_by_drafter += chunks[0].tokens.size(); };
    TokenEngine engine(std::make_shared<FakeModel>(kLargeState), fake_tokenizer(), {}, draft_model);
    const RequestSpec spec{Tokens(100, 1), {.max_new_tokens = 100}};
    const auto handle = engine.add(spec);
    drain(engine);
    EXPECT_EQ(handle.result().tokens, alone(spec, {}, 0, kLargeState).tokens);
    EXPECT_GT(handle.result().perf_metrics.num_accepted_tokens, 70);
    EXPECT_LE(read_by_drafter, 100 + 2 * 100);  // each token once as a guess, and once for good
}

}  // namespace
}  // namespace vinostream::testing
