#include "kernels/kernels.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "graph/full_attention.hpp"
#include "graph/fused_linear.hpp"
#include "graph/paged_attention.hpp"

namespace vinostream::kernels {

extern const Kernels kEmulatedAvx512;

namespace {

using Values = std::vector<float>;

Values noise(std::size_t count, unsigned seed, float deviation = 1) {
    std::mt19937 generator(seed);
    std::normal_distribution<float> normal(0, deviation);
    Values values(count);
    for (float& value : values) value = normal(generator);
    return values;
}

double relative_error(const Values& actual, const Values& expected) {
    double error = 0, size = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        error += std::pow(actual.at(i) - expected[i], 2);
        size += std::pow(expected[i], 2);
    }
    return std::sqrt(error / size);
}

Values plain_product(const Values& x, const Values& weights, std::size_t columns) {
    Values out;
    for (std::size_t i = 0; i < x.size(); i += columns)
        for (std::size_t j = 0; j < weights.size(); j += columns)
            out.push_back(std::inner_product(&x[i], &x[i] + columns, &weights[j], 0.));
    return out;
}

Values plain_softmax(Values scores) {
    const double top = *std::ranges::max_element(scores);
    double sum = 0;
    for (float& score : scores) sum += score = std::exp(score - top);
    for (float& score : scores) score /= sum;
    return scores;
}

/// One query against `[positions, dim]` keys and values.
Values plain_attention(const Values& query, const Values& keys, const Values& values, float scale) {
    Values scores = plain_product(query, keys, query.size()), out(query.size());
    for (float& score : scores) score *= scale;
    const Values weights = plain_softmax(scores);
    for (std::size_t i = 0; i < values.size(); ++i) out[i % out.size()] += weights[i / out.size()] * values[i];
    return out;
}

Values part(const Values& values, std::size_t first, std::size_t count) {
    return {values.begin() + first, values.begin() + first + count};
}

class EveryInstructionSet : public testing::TestWithParam<const Kernels*> {
protected:
    void SetUp() override {
        if (!cpu_runs(k)) GTEST_SKIP() << "this CPU lacks " << k.name;
    }

    /// The weights are whole strips. With `softmax`, the rows of `x` are scores.
    Values product(Format format, const Values& x, const Values& weights, std::size_t columns, bool softmax = false) {
        const std::size_t outputs = weights.size() / columns, rows = x.size() / columns;
        const std::size_t strip_bytes = k.strip_bytes(format, columns), row_bytes = k.activation_bytes(format, columns);
        std::vector<std::byte> strips(outputs / kStripRows * strip_bytes), activations(rows * row_bytes);
        for (std::size_t strip = 0; strip < outputs / kStripRows; ++strip) {
            Values transposed(round_up(columns, kGroupColumns) * kStripRows);
            for (std::size_t i = 0; i < columns * kStripRows; ++i)
                transposed[i] = weights[(strip * kStripRows + i % kStripRows) * columns + i / kStripRows];
            k.pack_strip(format, transposed.data(), columns, &strips[strip * strip_bytes]);
        }
        for (std::size_t row = 0; row < rows; ++row) {
            Values own = part(x, row * columns, columns);
            if (softmax) {
                own.resize(round_up(columns, kGroupColumns));
                k.pack_softmax(format, own.data(), columns, &activations[row * row_bytes]);
            } else {
                k.pack_activations(format, own.data(), columns, &activations[row * row_bytes]);
            }
        }
        Values out(rows * outputs);
        k.multiply({format, outputs, columns, strips.data()},
                   {activations.data(), rows, 0, outputs / kStripRows, out.data(), outputs});
        return out;
    }

    const Kernels& k = *GetParam();
};

TEST_P(EveryInstructionSet, ProductsAreCloseAndIndependentOfTheBatch) {
    constexpr std::size_t kOutputs = 17 * kStripRows;  // leaves a rest for every kind of tile
    for (const auto& [format, tolerance] : {std::pair{Format::F32, 1e-6}, {Format::Int8, 0.02}, {Format::Int4, 0.09}}) {
        for (const std::size_t columns : {5, 64, 200}) {
            const Values weights = noise(kOutputs * columns, 1), x = noise(11 * columns, 2);
            const Values all = product(format, x, weights, columns);
            EXPECT_LT(relative_error(all, plain_product(x, weights, columns)), tolerance) << columns;
            for (const std::size_t rows : {1, 2, 3})
                EXPECT_EQ(product(format, part(x, 7 * columns, rows * columns), weights, columns),
                          part(all, 7 * kOutputs, rows * kOutputs));
        }
    }
}

// A vector times itself, or its opposite, is where the bound of Cauchy and Schwarz is reached.
TEST_P(EveryInstructionSet, ParallelVectorsDoNotOverflowSixteenBits) {
    Values rows = noise(32 * 64, 3);
    for (std::size_t i = 0; i < 64; ++i) {
        rows[i] = 1;                         // one peak, once turned
        rows[64 + i] = i == 0;               // flat, once turned
        rows[128 + i] = i % 2 == 0;          // two peaks that meet in one instruction
        rows[192 + i] = i % 8 == 0 ? 1 : 0;  // eight peaks
    }
    for (std::size_t i = 0; i < 16 * 64; ++i) rows[16 * 64 + i] = -rows[i];
    const Values expected = plain_product(rows, rows, 64);
    for (const auto& [format, tolerance] : {std::pair{Format::Int8, 0.04}, {Format::Int4, 0.15}}) {
        const Values actual = product(format, rows, rows, 64);
        for (std::size_t i = 0; i < 32; ++i)
            for (const std::size_t j : {i, i ^ 16})
                EXPECT_NEAR(actual[i * 32 + j] / expected[i * 32 + j], 1, tolerance) << i;
    }
}

TEST_P(EveryInstructionSet, ZerosGiveZeros) {
    for (const Format format : {Format::Int8, Format::Int4}) {
        EXPECT_EQ(product(format, Values(64), noise(16 * 64, 1), 64), Values(16));
        for (const float value : product(format, noise(64, 1), Values(16 * 64), 64)) EXPECT_NEAR(value, 0, 1e-12);
    }
}

TEST_P(EveryInstructionSet, SoftmaxTimesValues) {
    constexpr std::size_t kPositions = 150;
    Values values = noise(32 * kPositions, 4);
    for (std::size_t i = 0; i < kPositions; ++i) values[i] = i < 2 ? 9 : 0, values[kPositions + i] = 1;
    for (const float spread : {0.f, 1.f, 30.f}) {
        Values scores = noise(kPositions, 5);
        for (float& score : scores) score *= spread;
        scores[0] = scores[1] = *std::ranges::max_element(scores);
        const Values expected = plain_product(plain_softmax(scores), values, kPositions);
        EXPECT_LT(relative_error(product(Format::F32, scores, values, kPositions, true), expected), 1e-5);
        EXPECT_LT(relative_error(product(Format::Int8Values, scores, values, kPositions, true), expected), 0.03);
    }
}

TEST_P(EveryInstructionSet, NormsAndActivations) {
    constexpr std::size_t kSize = 45;
    const Values x = noise(kSize, 6, 4), a = noise(kSize, 7), b = noise(kSize, 8);
    Values out(kSize), expected(kSize);
    for (const bool centered : {false, true}) {
        const double mean = centered ? std::accumulate(x.begin(), x.end(), 0.) / kSize : 0;
        const double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.) / kSize - mean * mean;
        for (std::size_t i = 0; i < kSize; ++i) expected[i] = (x[i] - mean) / std::sqrt(variance + 0.5) * a[i] + b[i];
        k.normalize({a.data(), b.data(), 0.5f, centered}, x.data(), kSize, out.data());
        EXPECT_LT(relative_error(out, expected), 1e-6);
    }
    const std::pair<Activation, double (*)(double)> activations[] = {
        {Activation::None, [](double v) { return v; }},
        {Activation::Silu, [](double v) { return v / (1 + std::exp(-v)); }},
        {Activation::Gelu, [](double v) { return v / 2 * (1 + std::erf(v / std::sqrt(2))); }},
        {Activation::GeluTanh,
         [](double v) { return v / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (v + 0.044715 * v * v * v))); }},
    };
    for (const auto& [activation, plain] : activations) {
        for (std::size_t i = 0; i < kSize; ++i) expected[i] = plain(x[i] + a[i]) * (b[i] + a[i]) + x[i];
        k.finish({x.data(), a.data(), activation, b.data(), a.data(), x.data()}, kSize, out.data());
        EXPECT_LT(relative_error(out, expected), 1e-6);
    }
}

TEST_P(EveryInstructionSet, PassesOverLogits) {
    Values logits = noise(1234, 9, 5), out(logits.size());
    logits[3] = -INFINITY;
    logits[700] = logits[1233] = 30;
    EXPECT_EQ(k.maximum(logits.data(), logits.size()), 30);
    EXPECT_EQ(k.argmax(logits.data(), logits.size()), 700u);
    const float sum = k.exp_shifted(logits.data(), logits.size(), 30, 1, out.data());
    EXPECT_EQ(out[3], 0);
    for (float& term : out) term /= sum;
    EXPECT_LT(relative_error(out, plain_softmax(logits)), 1e-6);
    EXPECT_LT(k.argmax(Values(9, NAN).data(), 9), 9u);
}

TEST_P(EveryInstructionSet, WidensHalves) {
    const std::uint16_t halves[] = {0x3c00, 0xc100, 0x0001, 0x7bff, 0x7c00};
    Values out(5);
    k.widen_halves(halves, 5, out.data());
    EXPECT_EQ(out, (Values{1, -2.5f, 0x1p-24f, 65504, INFINITY}));
}

TEST_P(EveryInstructionSet, AttendsToPages) {
    constexpr std::size_t kDim = 20, kPositions = 39, kQueries = 7, kFilled = 13;
    const Values keys = noise(kPositions * kDim, 10), values = noise(kPositions * kDim, 11),
                 queries = noise(kQueries * kDim, 12);
    for (const bool halves : {false, true}) {
        const PageLayout layout{kDim, 32, halves};
        std::vector<Values> memory(3, Values(kPageTokens * (kDim + 32)));
        std::vector<Page> pages;
        for (std::size_t i = 0; i < kPositions; ++i) {
            auto* page = reinterpret_cast<std::byte*>(memory[i / kFilled].data());
            k.write_page(layout, &keys[i * kDim], &values[i * kDim], i % kFilled, page);
            if (i % kFilled == 0) pages.push_back({page, static_cast<int>(i), static_cast<int>(i + kFilled)});
        }
        std::vector<Values> partials(kQueries, Values(34));
        std::vector<Query> rows;
        for (int q = 0; q < int{kQueries}; ++q) rows.push_back({&queries[q * kDim], 3 * q, 33 + q, partials[q].data()});
        k.attend_span(layout, rows.data(), kQueries, pages.data(), pages.size());
        for (std::size_t q = 0; q < kQueries; ++q) {
            const std::size_t first = rows[q].begin * kDim, count = rows[q].end * kDim - first;
            Values actual = part(partials[q], 0, kDim);
            for (float& value : actual) value /= partials[q][33];
            const Values expected =
                plain_attention(part(queries, q * kDim, kDim), part(keys, first, count), part(values, first, count), 1);
            EXPECT_LT(relative_error(actual, expected), halves ? 3e-3 : 1e-5);
        }
    }
}

#ifdef __x86_64__
INSTANTIATE_TEST_SUITE_P(Kernels, EveryInstructionSet, testing::Values(&kPortable, &kAvx2, &kAvx512, &kEmulatedAvx512),
                         [](const auto& info) {
                             return (info.param == &kEmulatedAvx512 ? "emulated_" : "") + std::string(info.param->name);
                         });
#else
INSTANTIATE_TEST_SUITE_P(Kernels, EveryInstructionSet, testing::Values(&kPortable));
#endif

TEST(PagedAttention, ChunksBlocksAndThreadsChangeNoBit) {
    constexpr std::size_t kTokens = 600, kDim = 8, kHeads = 4, kWidth = (kHeads + 2) * kDim;
    const Values qkv = noise(kTokens * kWidth, 13);
    const auto attend = [&](std::size_t window, std::size_t block_size, std::size_t chunk, std::size_t threads) {
        KvCache cache(1, 1, kDim, true);
        std::vector<std::uint32_t> blocks(divide_up(kTokens, block_size));
        std::iota(blocks.rbegin(), blocks.rend(), 0);
        cache.reserve(blocks.size(), block_size);
        PagedAttention attention({.window = window}, kWidth, cache, 0, threads);
        Values out(kTokens * kHeads * kDim);
        for (std::size_t first = 0; first < kTokens; first += chunk) {
            const std::size_t rows = std::min(chunk, kTokens - first);
            attention.run({{rows, rows}, {{0, rows, first, blocks}}}, &qkv[first * kWidth],
                          &out[first * kHeads * kDim]);
        }
        return out;
    };
    for (const std::size_t window : {0, 70, 300}) {
        const Values whole = attend(window, 16, kTokens, 1);
        EXPECT_TRUE(attend(window, 16, 1, 2) == whole);
        EXPECT_TRUE(attend(window, 5, 37, 16) == whole);
        EXPECT_TRUE(attend(window, 40, 100, 3) == whole);

        Values keys, values;
        for (std::size_t row = window ? kTokens - window : 0; row < kTokens; ++row) {
            keys.insert(keys.end(), &qkv[row * kWidth + kHeads * kDim], &qkv[row * kWidth + kHeads * kDim] + kDim);
            values.insert(values.end(), &qkv[(row + 1) * kWidth - kDim], &qkv[(row + 1) * kWidth - kDim] + kDim);
        }
        const Values expected =
            plain_attention(part(qkv, (kTokens - 1) * kWidth, kDim), keys, values, 1 / std::sqrt(kDim));
        EXPECT_LT(relative_error(part(whole, (kTokens - 1) * kHeads * kDim, kDim), expected), 3e-3);
    }
}

TEST(FullAttention, ALargeMeanCostsNoPrecision) {
    constexpr std::size_t kDim = 24, kPositions = 100;
    Values keys = noise(kPositions * kDim, 14), values = noise(kPositions * kDim, 15), out(kDim);
    const Values query = noise(kDim, 16), expected = plain_attention(query, keys, values, 1 / std::sqrt(kDim));
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] += 50, values[i] += 50;
    const FullAttention attention(false, kDim, kPositions);
    const Memory head(attention.head_bytes());
    attention.pack(keys.data(), values.data(), kDim, head.data());
    attention.attend(head.data(), 1, {query.data(), kDim}, {out.data(), kDim});
    for (float& value : out) value -= 50;
    EXPECT_LT(relative_error(out, expected), 0.04);
}

// There may be few cores here, so this checks the sizes that many would be handed.
TEST(FusedLinear, SplitsEvenlyOverManyThreads) {
    struct Case {
        std::size_t rows, outputs, inputs, threads;
    };
    for (const Case& c : {Case{1, 960, 576, 16},
                          {1, 3072, 8192, 32},
                          {16, 1536, 576, 16},
                          {256, 576, 1536, 16},
                          {1500, 512, 2048, 64},
                          {1, 49152, 576, 64}}) {
        const auto parts = FusedLinear::partition({Format::Int8, c.outputs, c.inputs}, c.rows, c.threads);
        TaskQueue queue(parts.tasks, c.threads, parts.shortest_run, parts.longest_run);
        std::vector<std::size_t> loads(c.threads);
        while (const TaskRange run = queue.claim()) *std::ranges::min_element(loads) += run.end - run.begin;
        EXPECT_EQ(std::accumulate(loads.begin(), loads.end(), 0u), parts.tasks);
        EXPECT_GE(parts.tasks, 0.9 * c.threads * *std::ranges::max_element(loads)) << c.rows << " x " << c.outputs;
    }
}

}  // namespace
}  // namespace vinostream::kernels
