#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "graph/full_attention.hpp"
#include "graph/fused_linear.hpp"
#include "graph/integer_matmul.hpp"
#include "graph/paged_attention.hpp"
#include "kernels/reference.hpp"
#include "platform/work_stealing.hpp"

namespace vinostream::kernels {
namespace {

TEST(PagedAttention, ChunksBlocksAndThreadsChangeNoBit) {
    constexpr std::size_t kTokens = 600, kDim = 8, kHeads = 4, kWidth = (kHeads + 2) * kDim;
    const Values qkv = noise(kTokens * kWidth, 13);
    const auto attend = [&](std::size_t window, std::size_t block_size, std::size_t chunk, std::size_t threads) {
        PerKind<BlockStore> stores;
        const KvCache cache(stores, CacheKind::Full, 1, kDim, true);
        std::vector<std::uint32_t> blocks(divide_up(kTokens, block_size));
        std::iota(blocks.rbegin(), blocks.rend(), 0);
        stores[CacheKind::Full].reserve(blocks.size(), block_size);
        PagedAttention attention({.window = window}, kWidth, cache, threads);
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
    const FullAttention attention(false, {kDim, kPositions});
    const Memory head(attention.head_bytes());
    attention.pack(keys.data(), values.data(), kDim, head.data());
    attention.attend(head.data(), 1, {query.data(), kDim}, {out.data(), kDim});
    for (float& value : out) value -= 50;
    EXPECT_LT(relative_error(out, expected), 0.04);
}

TEST(FullAttention, ATailWeighsAsItsCopiesWould) {
    constexpr std::size_t kDim = 16, kHeads = 3, kRow = 3 * kHeads * kDim, kTail = 128, kPositions = 140, kWeight = 5;
    const Values qkv = noise(kPositions * kRow, 17);
    Values copied = qkv;
    for (std::size_t copy = 1; copy < kWeight; ++copy)
        copied.insert(copied.end(), qkv.begin() + kTail * kRow, qkv.end());
    const auto attend = [&](bool exact, const Values& rows, Tail tail, std::size_t threads) {
        Values out(rows.size() / 3);
        attend_to_all(threads, {exact, {kDim, rows.size() / kRow, tail}, FullAttention::Queries::Many}, kHeads,
                      rows.data(), out.data());
        return part(out, 0, qkv.size() / 3);
    };
    const Values expected = attend(true, copied, {}, 1), rounded = attend(false, qkv, {kTail, kWeight}, 1);
    EXPECT_LT(relative_error(attend(true, qkv, {kTail, kWeight}, 1), expected), 1e-5);
    EXPECT_LT(relative_error(rounded, expected), 0.04);
    EXPECT_TRUE(attend(false, qkv, {kTail, kWeight}, 5) == rounded);
}

TEST(IntegerMatMul, GivesTheSameBitsAsOurKernel) {
    if (!active().dot_products) GTEST_SKIP() << "this CPU has no dot product";
    constexpr std::size_t kRows = 40, kOutputs = 600, kColumns = 1500;
    Values x = noise(kRows * kColumns, 18), weights = noise(2 * kOutputs * kColumns, 19);
    // Turned, these are all at their peak, and their sums exceed what a float holds exactly.
    for (std::size_t i = 0; i < kColumns; ++i) x[i] = weights[i] = (i % kGroupColumns == 0) + 0.002f * x[i];
    const Values bias = noise(kOutputs, 20), residual = noise(kRows * kOutputs, 21);
    for (const Format format : {Format::Int8, Format::Int4}) {
        Matrix gate{format, kOutputs, kColumns}, up = gate;
        const std::size_t row_bytes = active().activation_bytes(format, kColumns);
        const Memory strips(2 * packed_bytes(gate)), rows(kRows * row_bytes), scratch(kScratchFloats * sizeof(float));
        for (const std::size_t i : {0, 1})
            pack_matrix(gate, &weights[i * kOutputs * kColumns], kColumns, 1, strips.data() + i * packed_bytes(gate));
        gate.strips = strips.data(), up.strips = strips.data() + packed_bytes(gate);
        for (std::size_t row = 0; row < kRows; ++row)
            active().pack_activations(format, &x[row * kColumns], kColumns, scratch.data<float>(), nullptr,
                                      rows.data() + row * row_bytes);
        const auto through = [&](auto project) {
            Values out(kRows * kOutputs);
            project({&gate, bias.data(), Activation::Silu, &up},
                    {rows.data(), kRows, 0, kOutputs, residual.data(), out.data(), scratch.data<float>()});
            return out;
        };
        // On a thread that ends: OpenVINO never frees what it keeps for the main one.
        const Values theirs = std::async(std::launch::async, [&] { return through(project_with_openvino); }).get();
        EXPECT_TRUE(theirs == through(active().project));
    }
}

/// The time that each thread works, if each takes so long for a task.
std::vector<std::size_t> share_out(const FusedLinear::Partition& parts, const std::vector<std::size_t>& slowness) {
    StealingQueue queue(parts.tasks, slowness.size(), parts.shortest_run, parts.longest_run);
    std::vector<std::size_t> times(queue.threads());
    for (;;) {
        const std::size_t rank = std::ranges::min_element(times) - times.begin();
        const TaskRange run = queue.claim(rank);
        if (!run) return times;
        times[rank] += (run.end - run.begin) * slowness[rank];
    }
}

TEST(FusedLinear, SlowCoresDoNotHoldUpFastOnes) {
    for (const std::size_t rows : {16, 256, 1500}) {
        const auto parts = FusedLinear::partition({Format::Int8, 5120, 1280}, rows, 4);
        const double best = static_cast<double>(parts.tasks) / (2 + 2. / 3);
        EXPECT_LT(std::ranges::max(share_out(parts, {1, 3, 3, 1})), 1.2 * best) << rows;
    }
}

TEST(StealingQueue, GivesOutEveryTaskOnceHoweverFewThreadsTurnUp) {
    std::minstd_rand random(1);
    for (int round = 0; round < 200; ++round) {
        const std::size_t tasks = 1 + random() % 300, shortest = 1 + random() % 4;
        StealingQueue queue(tasks, 1 + random() % 6, shortest, shortest + random() % 20);
        std::vector<std::atomic<int>> done(tasks);
        std::vector<std::jthread> threads(1 + random() % queue.threads());
        for (std::size_t seat = 0; seat < threads.size(); ++seat)
            threads[seat] = std::jthread([&, seat] {
                while (const TaskRange run = queue.claim(seat))
                    for (std::size_t task = run.begin; task < run.end; ++task) ++done[task];
            });
        threads.clear();
        EXPECT_EQ(std::count(done.begin(), done.end(), 1), tasks);
    }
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
        const std::vector<std::size_t> loads = share_out(parts, std::vector<std::size_t>(c.threads, 1));
        EXPECT_EQ(std::accumulate(loads.begin(), loads.end(), 0u), parts.tasks);
        EXPECT_GE(parts.tasks, 0.9 * c.threads * *std::ranges::max_element(loads)) << c.rows << " x " << c.outputs;
    }
}

}  // namespace
}  // namespace vinostream::kernels
