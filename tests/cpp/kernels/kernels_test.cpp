#include "kernels/kernels.hpp"

#include <gtest/gtest.h>

#include <bit>

#include "kernels/reference.hpp"

namespace vinostream::kernels {

extern const Kernels kEmulatedAvx512, kEmulatedAvxVnni;

namespace {

class EveryInstructionSet : public testing::TestWithParam<const Kernels*> {
protected:
    void SetUp() override {
        if (!cpu_runs(k)) GTEST_SKIP() << "this CPU lacks " << k.name;
    }

    std::vector<std::byte> pack(Format format, const Values& weights, std::size_t columns) {
        const std::size_t outputs = weights.size() / columns, bytes = k.strip_bytes(format, columns);
        std::vector<std::byte> strips(divide_up(outputs, kStripRows) * bytes);
        for (std::size_t first = 0; first < outputs; first += kStripRows) {
            Values transposed(round_up(columns, kGroupColumns) * kStripRows);
            k.transpose_strip({&weights[first * columns], columns}, std::min(kStripRows, outputs - first), columns,
                              transposed.data());
            k.pack_strip(format, transposed.data(), columns, &strips[first / kStripRows * bytes]);
        }
        return strips;
    }

    /// With `softmax`, the rows of `x` are scores.
    std::vector<std::byte> pack_rows(Format format, const Values& x, std::size_t columns, bool softmax = false) {
        const std::size_t bytes = k.activation_bytes(format, columns);
        std::vector<std::byte> packed(x.size() / columns * bytes);
        for (std::size_t row = 0; row < x.size() / columns; ++row) {
            Values own = part(x, row * columns, columns);
            own.resize(round_up(columns, kGroupColumns), NAN);
            if (softmax)
                k.pack_softmax(format, own.data(), columns, &packed[row * bytes]);
            else
                k.pack_activations(format, own.data(), columns, own.data(), nullptr, &packed[row * bytes]);
        }
        return packed;
    }

    Values project(const Projection& projection, const Values& x, const float* residual = nullptr) {
        const Matrix& matrix = *projection.weights;
        const std::size_t rows = x.size() / matrix.columns;
        Values out(rows * matrix.rows);
        alignas(64) static float scratch[kScratchFloats];
        k.project(projection, {pack_rows(matrix.format, x, matrix.columns).data(), rows, 0, matrix.rows, residual,
                               out.data(), scratch});
        return out;
    }

    Values product(Format format, const Values& x, const Values& weights, std::size_t columns) {
        const std::vector<std::byte> strips = pack(format, weights, columns);
        const Matrix matrix{format, weights.size() / columns, columns, strips.data()};
        return project({&matrix}, x);
    }

    /// For one row of scores, and whole strips.
    Values softmax_product(Format format, const Values& scores, const Values& weights) {
        Values out(weights.size() / scores.size());
        k.multiply({format, out.size(), scores.size(), pack(format, weights, scores.size()).data()},
                   {pack_rows(format, scores, scores.size(), true).data(), 1, 0, out.size() / kStripRows, out.data(),
                    out.size()});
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

// Long enough for several slices, and with few rows and with many, whose weights are unpacked in another way.
TEST_P(EveryInstructionSet, BlockingChangesNoBit) {
    constexpr std::size_t kOutputs = 45, kColumns = 2100, kRows = 35;
    const Values weights = noise(kOutputs * kColumns, 1), x = noise(kRows * kColumns, 2);
    for (const auto& [format, tolerance] : {std::pair{Format::Int8, 0.02}, {Format::Int4, 0.09}}) {
        const std::vector<std::byte> strips = pack(format, weights, kColumns);
        const Matrix matrix{format, kOutputs, kColumns, strips.data()};
        const Values all = project({&matrix}, x);
        EXPECT_LT(relative_error(all, plain_product(x, weights, kColumns)), tolerance);
        for (std::size_t rows = 1; rows <= 17; ++rows)
            EXPECT_EQ(project({&matrix}, part(x, 9 * kColumns, rows * kColumns)),
                      part(all, 9 * kOutputs, rows * kOutputs));
    }
}

TEST_P(EveryInstructionSet, AProjectionHasItsBiasesGateAndResidual) {
    constexpr std::size_t kOutputs = 150, kColumns = 64, kRows = 7;
    const Values x = noise(kRows * kColumns, 1), biases = noise(2 * kOutputs, 2), residual = noise(kRows * kOutputs, 3);
    const auto first = pack(Format::Int8, noise(kOutputs * kColumns, 4, 0.3f), kColumns);
    const auto second = pack(Format::Int8, noise(kOutputs * kColumns, 5, 0.3f), kColumns);
    const Matrix gate{Format::Int8, kOutputs, kColumns, first.data()},
        up{Format::Int8, kOutputs, kColumns, second.data()};
    const Values gates = project({&gate}, x), ups = project({&up}, x);
    for (const Activation activation : {Activation::Silu, Activation::Gelu}) {
        Values expected(gates.size());
        for (std::size_t i = 0; i < expected.size(); i += kOutputs)
            k.finish({&gates[i], biases.data(), activation, &ups[i], &biases[kOutputs], &residual[i]}, kOutputs,
                     &expected[i]);
        const Values actual = project({&gate, biases.data(), activation, &up, &biases[kOutputs]}, x, residual.data());
        EXPECT_LT(relative_error(actual, expected), 2e-4);
    }
}

TEST_P(EveryInstructionSet, AWideGatedProjectionIsIndependentOfTheBatch) {
    constexpr std::size_t kOutputs = 2090, kColumns = 64, kRows = 17;  // several of the widest panels
    const Values x = noise(kRows * kColumns, 1), biases = noise(2 * kOutputs, 2), residual = noise(kRows * kOutputs, 3);
    for (const Format format : {Format::Int8, Format::Int4}) {
        const auto first = pack(format, noise(kOutputs * kColumns, 4), kColumns);
        const auto second = pack(format, noise(kOutputs * kColumns, 5), kColumns);
        const Matrix gate{format, kOutputs, kColumns, first.data()}, up{format, kOutputs, kColumns, second.data()};
        const Projection projection{&gate, biases.data(), Activation::Silu, &up, &biases[kOutputs]};
        const Values all = project(projection, x, residual.data());
        for (const std::size_t rows : {1, 4, 16})
            EXPECT_EQ(project(projection, part(x, 0, rows * kColumns), residual.data()), part(all, 0, rows * kOutputs));
    }
}

TEST_P(EveryInstructionSet, AnEncoderAttendsToSpansAndToAWeightedTail) {
    if (!k.dot_products) GTEST_SKIP() << k.name << " attends through plain products";
    constexpr std::size_t kTail = 192, kPositions = 203, kQueries = 35, kWeight = 9;
    for (const std::size_t dim : {24, 72}) {
        const Values keys = noise(kPositions * dim, 1), values = noise(kPositions * dim, 2);
        Values queries = noise(kQueries * dim, 3), out(queries.size()), all_keys = keys, all_values = values, expected;
        for (std::size_t i = 0; i < dim; ++i) queries[i] = 0, queries[dim + i] = 50 * keys[130 * dim + i];
        for (std::size_t copy = 1; copy < kWeight; ++copy) {
            all_keys.insert(all_keys.end(), keys.begin() + kTail * dim, keys.end());
            all_values.insert(all_values.end(), values.begin() + kTail * dim, values.end());
        }
        const HeadShape shape{dim, kPositions, {kTail, kWeight}};
        std::vector<std::byte> head(k.encoder_attention.head_bytes(shape));
        k.encoder_attention.pack(shape, {keys.data(), dim}, {values.data(), dim}, head.data());
        k.encoder_attention.attend(shape, head.data(), kQueries, {queries.data(), dim}, {out.data(), dim});
        for (std::size_t i = 0; i < queries.size(); i += dim)
            EXPECT_LT(relative_error(part(out, i, dim),
                                     plain_attention(part(queries, i, dim), all_keys, all_values, 1 / std::sqrt(dim))),
                      0.04)
                << i / dim;
    }
}

TEST_P(EveryInstructionSet, ATextOfAnyLengthAttendsToItselfWithItsBias) {
    for (const auto& [dim, length] : {std::pair<std::size_t, std::size_t>{32, 1}, {11, 7}, {64, 33}, {40, 70}}) {
        const Values queries = noise(length * dim, 1, 2), keys = noise(length * dim, 2),
                     values = noise(length * dim, 3);
        const Values bias = noise(2 * length + ShortHead::kKeyStep, 4);
        Values expected(queries.size()), out(queries.size());
        for (std::size_t query = 0; query < length; ++query) {
            Values scores = plain_product(part(queries, query * dim, dim), keys, dim);
            for (std::size_t key = 0; key < length; ++key)
                scores[key] = scores[key] / std::sqrt(static_cast<float>(dim)) + bias[length + key - query];
            const Values weights = plain_softmax(scores);
            for (std::size_t i = 0; i < values.size(); ++i)
                expected[query * dim + i % dim] += weights[i / dim] * values[i];
        }
        for (const bool narrow : {false, true}) {
            const ShortHead head{dim, length, queries.data(), keys.data(), values.data(), dim, &bias[length], narrow};
            Values scratch(head.scratch_floats(), NAN);
            k.attend_short(head, scratch.data(), {out.data(), dim});
            EXPECT_LT(relative_error(out, expected), narrow ? 3e-3 : 2e-6) << dim << " by " << length;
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
        EXPECT_LT(relative_error(softmax_product(Format::F32, scores, values), expected), 1e-5);
        EXPECT_LT(relative_error(softmax_product(Format::Int8Values, scores, values), expected), 0.03);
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
    EXPECT_TRUE(k.all_finite(out.data(), 4));
    EXPECT_FALSE(k.all_finite(out.data(), 5));
}

TEST_P(EveryInstructionSet, WidensBfloatsInPlace) {
    Values expected(53), out(53);
    std::iota(expected.begin(), expected.end(), -20);
    auto* narrow = reinterpret_cast<std::uint16_t*>(out.data()) + out.size();
    for (std::size_t i = 0; i < out.size(); ++i) narrow[i] = std::bit_cast<std::uint32_t>(expected[i]) >> 16;
    k.widen_bfloats(narrow, out.size(), out.data());
    EXPECT_EQ(out, expected);
}

TEST_P(EveryInstructionSet, AttendsToPages) {
    constexpr std::size_t kDim = 20, kPositions = 39, kQueries = 19, kFilled = 13;
    const Values keys = noise(kPositions * kDim, 10), values = noise(kPositions * kDim, 11),
                 queries = noise(kQueries * kDim, 12);
    for (const bool narrow : {false, true}) {
        const PageLayout layout{kDim, 32, narrow};
        std::vector<Values> memory(3, Values(kPageTokens * (kDim + 32)));
        std::vector<Page> pages;
        for (std::size_t i = 0; i < kPositions; ++i) {
            auto* page = reinterpret_cast<std::byte*>(memory[i / kFilled].data());
            k.write_page(layout, &keys[i * kDim], &values[i * kDim], i % kFilled, page);
            if (i % kFilled == 0) pages.push_back({page, static_cast<int>(i), static_cast<int>(i + kFilled)});
        }
        std::vector<Values> partials(kQueries, Values(34));
        std::vector<Query> rows;
        for (int q = 0; q < int{kQueries}; ++q) rows.push_back({3 * (q % 7), 33 + q % 7, partials[q].data()});
        Values packed = queries;
        k.pack_queries(layout, packed.data(), kQueries);
        k.attend_span(layout, packed.data(), rows.data(), kQueries, {pages.data(), pages.size()}, {pages.data(), 2});
        for (std::size_t q = 0; q < kQueries; ++q) {
            const std::size_t first = rows[q].begin * kDim, count = rows[q].end * kDim - first;
            Values actual = part(partials[q], 0, kDim);
            for (float& value : actual) value /= partials[q][33];
            const Values expected =
                plain_attention(part(queries, q * kDim, kDim), part(keys, first, count), part(values, first, count), 1);
            EXPECT_LT(relative_error(actual, expected), narrow ? 3e-3 : 1e-5);
        }
    }
}

TEST_P(EveryInstructionSet, NarrowAttentionHoldsTheLargestSums) {
    constexpr std::size_t kDim = 256;
    const PageLayout layout{kDim, kDim, true};
    const Values key(kDim, 3), value(kDim, -500);
    Values memory(layout.bytes() / sizeof(float)), query(kDim, 2), partial(kDim + 2);
    auto* page = reinterpret_cast<std::byte*>(memory.data());
    for (std::size_t slot = 0; slot < kPageTokens; ++slot) k.write_page(layout, key.data(), value.data(), slot, page);
    std::vector<Page> pages;
    for (int begin = 0; begin < int{kSpanTokens}; begin += kPageTokens)
        pages.push_back({page, begin, begin + int{kPageTokens}});
    const Query row{0, kSpanTokens, partial.data()};
    k.pack_queries(layout, query.data(), 1);
    k.attend_span(layout, query.data(), &row, 1, {pages.data(), pages.size()}, {});
    EXPECT_NEAR(partial[kDim], 6 * kDim, 1);
    EXPECT_NEAR(partial[0] / partial[kDim + 1], -500, 0.5);
}

TEST_P(EveryInstructionSet, AConvolutionIn8BitsIsNearThePlainOne) {
    const QuantizedConv1d& quantized = k.quantized_conv1d;
    constexpr std::size_t kInputs = 70, kPadded = 128, kTaps = 3, kDilation = 2, kRows = 15, kPadding = 2;
    const std::size_t outputs = quantized.panel - 3;
    const Values x = noise(kRows * kInputs, 1), bias = noise(outputs, 2), addend = noise(kRows * outputs, 3);
    const Values scale = noise(kInputs, 4), shift = noise(kInputs, 5, 3), frequency = noise(kInputs, 6);
    Values weights = noise(quantized.panel * kTaps * kPadded, 7), expected = addend, out(addend.size());
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= i % kPadded < kInputs;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        expected[i] += bias[i % outputs];
        for (std::size_t tap = 0; tap < kTaps; ++tap) {
            const std::size_t row = i / outputs + tap * kDilation - kPadding;
            for (std::size_t c = 0; row < kRows && c < kInputs; ++c) {
                const double normal = x[row * kInputs + c] * scale[c] + shift[c];
                const double snake = normal + scale[c] * std::pow(std::sin(M_PI * frequency[c] * normal), 2);
                expected[i] += snake * weights[(i % outputs * kTaps + tap) * kPadded + c];
            }
        }
    }

    Filter filter{nullptr, bias.data(), kInputs, kTaps, kDilation};
    std::vector<std::byte> panel(quantized.panel_bytes(filter)), staged(quantized.staged_bytes(filter, kRows));
    quantized.pack_panel(filter, weights.data(), panel.data());
    filter.weights = panel.data();
    Values scratch((kRows + (kTaps - 1) * kDilation + kConv1dRows) * kPadded);
    const Conv1d work{.input = {x.data(), kInputs},
                      .input_rows = kRows,
                      .padding = kPadding,
                      .preactivation = {1, scale.data(), shift.data(), frequency.data(), scale.data()},
                      .rows = kRows,
                      .end = outputs,
                      .addends = {{addend.data(), outputs}},
                      .out = {out.data(), outputs},
                      .scratch = scratch.data()};
    quantized.stage(filter, work, staged.data());
    quantized.multiply(filter, work, staged.data());
    EXPECT_LT(relative_error(out, expected), k.dot_products ? 0.015 : 0.02);  // sums of 16 bits need coarser steps
}

#ifdef __x86_64__
const Kernels* const kAll[] = {&kPortable, &kAvx2, &kAvxVnni, &kAvx512, &kEmulatedAvxVnni, &kEmulatedAvx512};
#elif defined(__aarch64__)
const Kernels* const kAll[] = {&kPortable, &kSdot};
#else
const Kernels* const kAll[] = {&kPortable};
#endif

INSTANTIATE_TEST_SUITE_P(Kernels, EveryInstructionSet, testing::ValuesIn(kAll), [](const auto& info) {
    return (info.index > 3 ? "emulated_" : "") + std::string(info.param->name);
});

}  // namespace
}  // namespace vinostream::kernels
