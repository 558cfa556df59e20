#include <cmath>
#include <numeric>

#include "decoding/dola.hpp"
#include "decoding/drafter.hpp"
#include "decoding/sampler.hpp"
#include "fake_model.hpp"

namespace vinostream::testing {
namespace {

using Row = std::vector<float>;
using Layers = std::vector<std::size_t>;

Row penalised(Row logits, const GenerationConfig& config, const Tokens& tokens, std::size_t prompt_size) {
    for (const auto& rule : make_penalties(config)) rule->apply({tokens, prompt_size}, logits);
    return logits;
}

TEST(Penalties, FollowTheirFormulas) {
    EXPECT_EQ(penalised({4, -4, 4}, {.repetition_penalty = 2}, {0, 0, 1}, 2), (Row{2, -8, 4}));
    EXPECT_EQ(penalised({0, 0, 0}, {.presence_penalty = 1, .frequency_penalty = 0.25}, {0, 1, 1, 2}, 1),
              (Row{0, -1.5, -1.25}));
    EXPECT_EQ(penalised({0, 0, 0}, {.no_repeat_ngram_size = 2}, {0, 2, 1, 0}, 4), (Row{0, 0, kRuledOut}));
    EXPECT_EQ(penalised({1, 1}, {.repetition_penalty = 2, .logit_bias = {{0, 3}}}, {0}, 1), (Row{2, 1}));
    EXPECT_EQ(penalised({0, 0}, {.min_new_tokens = 2, .eos_token_id = {1}}, {0, 0}, 1), (Row{0, kRuledOut}));
    EXPECT_EQ(penalised({0, 0}, {.min_new_tokens = 2, .eos_token_id = {1}}, {0, 0, 0}, 1), (Row{0, 0}));
}

/// The plain way: sort, cut, and normalise what is left.
std::vector<double> odds_of(const Row& logits, const GenerationConfig& config) {
    std::vector<std::size_t> order(logits.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](auto a, auto b) { return logits[a] > logits[b]; });
    if (config.top_k) order.resize(config.top_k);
    const auto weight = [&](std::size_t token) {
        return std::exp((logits[token] - logits[order[0]]) / config.temperature);
    };
    double total = 0, kept = 0;
    for (const std::size_t token : order) total += weight(token);
    std::vector<double> odds(logits.size());
    for (const std::size_t token : order)
        if (kept < config.top_p * total && weight(token) >= config.min_p) kept += odds[token] = weight(token);
    for (double& each : odds) each /= kept;
    return odds;
}

/// Pearson's test, at five standard deviations. The seeds are fixed, so it cannot flake.
void expect_drawn_from(const std::vector<double>& odds, const std::vector<int>& counts) {
    const double draws = std::accumulate(counts.begin(), counts.end(), 0.0);
    double chi_square = 0, cells = 0, rare_expected = 1e-9, rare_seen = 0;
    for (std::size_t token = 0; token < odds.size(); ++token) {
        const double expected = odds[token] * draws;
        EXPECT_TRUE(expected > 0 || counts[token] == 0) << "token " << token << " is ruled out";
        if (expected < 5) {
            rare_expected += expected;
            rare_seen += counts[token];
        } else {
            chi_square += std::pow(counts[token] - expected, 2) / expected;
            ++cells;
        }
    }
    EXPECT_LT(chi_square + std::pow(rare_seen - rare_expected, 2) / rare_expected, cells + 5 * std::sqrt(2 * cells));
}

TEST(Sampler, DrawsFromTheFilteredDistribution) {
    Row logits(1003);
    for (std::size_t token = 0; token < logits.size(); ++token)
        logits[token] = static_cast<float>(-1.2 * std::log(1 + token * 389 % logits.size()));
    logits[7] = kRuledOut;
    for (GenerationConfig config :
         std::vector<GenerationConfig>{{},
                                       {.temperature = 0.5},
                                       {.top_k = 3},
                                       {.temperature = 2, .top_k = 40},
                                       {.top_p = 0.7},
                                       {.top_p = 1e-9},
                                       {.min_p = 0.05},
                                       {.min_p = 1},
                                       {.temperature = 1e-30},
                                       {.temperature = 1.5, .top_k = 50, .top_p = 0.8, .min_p = 0.1}}) {
        config.do_sample = true;
        const auto picker = make_picker(config);
        std::vector<int> counts(logits.size());
        for (int draw = 0; draw < 5000 / kSlowdown; ++draw)
            ++counts.at(picker->pick(logits, Random(1, 0, draw)).value());
        expect_drawn_from(odds_of(logits, config), counts);
    }
}

TEST(Sampler, PicksNothingFromARowThatIsNotFinite) {
    for (const bool do_sample : {false, true})
        for (const float value : {kRuledOut, NAN})
            EXPECT_FALSE(make_picker({.do_sample = do_sample, .top_k = 2})->pick(Row(300, value), Random(0, 0, 0)));
}

TEST(Sampler, KeepsItsDistributionUnderADrafter) {
    const auto plain = [] {
        auto model = std::make_shared<FakeModel>();
        model->noise = 0;  // the next token depends on the last alone
        return model;
    };
    const auto draft_model = plain();
    draft_model->facts.parameters = 1;
    TokenEngine engine(plain(), fake_tokenizer(), {}, draft_model);
    const GenerationConfig config{.max_new_tokens = 60, .do_sample = true, .rng_seed = 5, .num_return_sequences = 200};
    const auto handle = engine.add({{'a'}, config});
    drain(engine);
    const GenerationResult result = handle.result();
    EXPECT_GT(result.perf_metrics.num_accepted_tokens, 100);

    std::map<Token, std::vector<int>> followers;
    for (const GenerationOutput& sequence : result.sequences)
        for (std::size_t i = 1; i < sequence.tokens.size(); ++i)
            ++followers.try_emplace(sequence.tokens[i - 1], kVocabulary).first->second[sequence.tokens[i]];
    for (const auto& [token, counts] : followers) {
        const auto model = plain();
        model->reserve_cache({{1}}, 1);
        const BlockId block = 0;
        const Chunk chunk{{&token, 1}, 0, {&block, 1}, 1};
        const std::span<float> row = model->forward({&chunk, 1})[0];
        expect_drawn_from(odds_of({row.begin(), row.end()}, config), counts);
    }
}

TEST(Sampler, ReportsTheModelsOwnLogProbabilities) {
    Row logits = {std::log(0.5F), std::log(0.3F), std::log(0.2F)};
    const Tokens prompt = {0};
    const Choice choice = Sampler({.logit_bias = {{2, 9}}, .logprobs = 2}, {}).choose({prompt, 1}, 0, logits, {});
    EXPECT_EQ(choice.token, 2);
    EXPECT_NEAR(choice.log_prob, std::log(0.2), 1e-5);
    ASSERT_EQ(choice.alternatives.size(), 2);
    EXPECT_EQ(choice.alternatives[1].first, 1);
}

TEST(Beams, ReturnTheBestFirstAndScoreTheirOwnTokens) {
    const GenerationConfig config{
        .max_new_tokens = 12, .num_beams = 4, .length_penalty = 0.5, .num_return_sequences = 4};
    const GenerationResult result = alone({{'a'}, config});
    EXPECT_TRUE(std::ranges::is_sorted(result.scores, std::greater()));
    std::set<Tokens> distinct;
    for (const GenerationOutput& beam : result.sequences) {
        distinct.insert(beam.tokens);
        EXPECT_NEAR(beam.score, std::accumulate(beam.log_probs.begin(), beam.log_probs.end(), 0.0) / std::sqrt(12),
                    1e-4);
    }
    EXPECT_EQ(distinct.size(), 4);
}

TEST(Dola, ChoosesCandidateLayers) {
    EXPECT_EQ(dola_candidates("low", 8, false), (Layers{0, 2}));
    EXPECT_EQ(dola_candidates("low", 12, true), (Layers{2, 4}));
    EXPECT_EQ(dola_candidates("low", 4, true), (Layers{2}));
    EXPECT_EQ(dola_candidates("low", 2, true), (Layers{1}));
    EXPECT_EQ(dola_candidates("high", 7, true), (Layers{3, 5}));
    EXPECT_EQ(dola_candidates("low", 60, false).back(), 18);
    EXPECT_EQ(dola_candidates("high", 60, false).front(), 40);
    EXPECT_CONTAINS(message_of([] { dola_candidates("low", 3, true); }), "no candidate");
    EXPECT_CONTAINS(message_of([] { dola_candidates(Layers{1, 8}, 8, true); }), "8, which is out of range");
}

TEST(Dola, ContrastsWithTheMostDifferentLayer) {
    const auto logs = [](Row row) {
        for (float& value : row) value = std::log(value) + 3;
        return row;
    };
    Row near = logs({0.5, 0.45, 0.05}), far = logs({0.8, 0.1, 0.1});
    const std::vector<std::span<float>> early = {near, far};
    const std::span<float> contrast = dola_contrast(logs({0.55, 0.4, 0.05}), early, 0.1);
    EXPECT_NEAR(contrast[0], std::log(0.55 / 0.8), 1e-5);
    EXPECT_NEAR(contrast[1], std::log(0.4 / 0.1), 1e-5);
    EXPECT_EQ(contrast[2], kRuledOut);
}

TEST(PromptLookup, ContinuesTheLongestMatch) {
    const auto guess = [](std::string_view text) {
        const Tokens known = bytes(text);
        const GenerationConfig config{.max_ngram_size = 3};
        Draft draft{known, {}, &config, 5};
        PromptLookup().propose({&draft, 1});
        return fake_tokenizer().decode(draft.tokens);
    };
    EXPECT_EQ(guess("abc12345 xbc6789 abc"), "12345");
    EXPECT_EQ(guess("ababab"), "ababa");
    EXPECT_EQ(guess("xy12345 xy"), "1234");
    EXPECT_EQ(guess("x123 x"), "");
    EXPECT_EQ(guess("abc"), "");
}

TEST(DraftLength, GrowsForAGoodDrafterAndAlmostStopsAPoorOne) {
    DraftLength good, poor;
    std::size_t wasted = 0;
    for (int step = 0; step < 200; ++step) {
        const std::size_t length = good.next(15, 0.5);
        good.record(length, length);
        if (const std::size_t guess = poor.next(15, 0.5); guess > 0) {
            poor.record(guess, 0);
            wasted += guess;
        }
    }
    EXPECT_GE(good.next(15, 0.5), 10);
    EXPECT_LE(wasted, 12);
}

TEST(GenerationConfig, NamesWhatIsWrong) {
    const std::vector<std::pair<GenerationConfig, std::string>> cases = {
        {{.max_new_tokens = 0}, "max_new_tokens"},
        {{.max_new_tokens = 1, .min_new_tokens = 2}, "min_new_tokens"},
        {{.stop_strings = {""}}, "stop_strings"},
        {{.temperature = NAN}, "temperature"},
        {{.top_p = 0}, "top_p"},
        {{.logit_bias = {{1, INFINITY}}}, "logit_bias"},
        {{.num_return_sequences = 2}, "num_return_sequences"},
        {{.num_beams = 2, .dola_layers = "low"}, "dola_layers"},
        {{.dola_layers = "middle"}, "middle"}};
    for (const auto& each : cases) EXPECT_CONTAINS(message_of([&] { each.first.validate(); }), each.second);
}

}  // namespace
}  // namespace vinostream::testing
