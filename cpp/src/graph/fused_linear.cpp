#include "graph/fused_linear.hpp"

#include "graph/integer_matmul.hpp"
#include "platform/memory.hpp"
#include "platform/work_stealing.hpp"

namespace vinostream {
namespace {

using namespace kernels;

/// Whole tiles on every instruction set.
constexpr std::size_t kBlockStep = 12;
/// With this many rows, arithmetic hides the reading of the weights, so threads do best with rows of their own.
constexpr std::size_t kOwnRows = 60;
/// Enough for the threads to finish together.
constexpr std::size_t kTasksPerThread = 8;
/// Reading a weight takes as long as multiplying it by this many rows.
constexpr std::size_t kReadingRows = 24;
/// Multiplications in a run of tasks. The most, a fraction of a millisecond, bounds the wait for a slow thread.
constexpr std::size_t kLeastRunWork = 6 << 20, kMostRunWork = 96 << 20;
/// Weights in a run for one row. A shorter run loses more by breaking off its streams of memory than it gains in
/// balance.
constexpr std::size_t kLeastStreamed = 128 << 10;

const float* data_or_null(const std::vector<float>& values) {
    return values.empty() ? nullptr : values.data();
}

}  // namespace

FusedLinear::FusedLinear(std::optional<Norm> norm, Weights weights, Activation activation, std::optional<Weights> gated,
                         std::span<const float> input_scales)
    : norm_(std::move(norm)), weights_(std::move(weights)), activation_(activation), gated_(std::move(gated)) {
    if (!norm_) input_scales_ = input_scales;
    for (std::size_t i = 0; norm_ && i < input_scales.size(); ++i) {
        norm_->weight[i] *= input_scales[i];
        if (!norm_->bias.empty()) norm_->bias[i] *= input_scales[i];
    }
}

FusedLinear::Partition FusedLinear::partition(const Matrix& matrix, std::size_t rows, std::size_t threads) {
    constexpr std::size_t kWidestTile = 4 * kStripRows;
    const std::size_t for_the_cache = divide_up(rows, active().block_rows(matrix.format, matrix.columns));
    const std::size_t for_balance = divide_up(kTasksPerThread * threads, divide_up(matrix.rows, kWidestTile / 2));
    const std::size_t blocks = std::max({for_the_cache, std::min(round_up(for_the_cache, threads), rows / kOwnRows),
                                         std::min(for_balance, rows / kBlockStep)});
    const std::size_t block_rows = std::min(rows, round_up(divide_up(rows, blocks), kBlockStep));
    const std::size_t task_outputs = block_rows > 3 * kBlockStep ? kWidestTile : kWidestTile / 2;
    const std::size_t tasks_per_block = divide_up(matrix.rows, task_outputs);
    const std::size_t tasks = divide_up(rows, block_rows) * tasks_per_block;
    const std::size_t work = std::max(block_rows, kReadingRows) * task_outputs * matrix.columns;
    const std::size_t shortest =
        rows == 1 ? std::min(divide_up(tasks, threads), divide_up(kLeastStreamed, task_outputs * matrix.columns))
                  : divide_up(kLeastRunWork, work);
    const std::size_t longest = round_up(divide_up(kMostRunWork, work), kPanelOutputs / task_outputs);
    return {block_rows, task_outputs, tasks_per_block, tasks, shortest, std::max(shortest, longest)};
}

void FusedLinear::run(std::size_t threads, std::size_t rows, const float* x, const float* residual, float* out) const {
    if (rows == 0) return;
    const Projection projection{&weights_.matrix, data_or_null(weights_.bias), activation_,
                                gated_ ? &gated_->matrix : nullptr, gated_ ? data_or_null(gated_->bias) : nullptr};
    const Partition parts = partition(weights_.matrix, rows, threads);
    const auto project =
        openvino_multiplies(weights_.matrix.format, parts.block_rows) ? project_with_openvino : active().project;
    StealingQueue queue(parts.tasks, threads, parts.shortest_run, parts.longest_run);
    const auto work = [&] {
        thread_local Scratch memory;
        float* scratch = memory.at_least<float>(kScratchFloats);
        std::size_t packed_row = rows;
        const std::byte* block = nullptr;
        for (const std::size_t rank = queue.join(); const TaskRange run = queue.claim(rank);) {
            for (std::size_t task = run.begin, count = 0; task < run.end; task += count) {
                const std::size_t row = task / parts.tasks_per_block * parts.block_rows;
                const std::size_t height = std::min(parts.block_rows, rows - row), first = task % parts.tasks_per_block;
                count = std::min(run.end - task, parts.tasks_per_block - first);
                if (row != packed_row) block = pack_block(x + row * weights_.matrix.columns, height);
                packed_row = row;
                project(projection, {block, height, first * parts.task_outputs,
                                     std::min((first + count) * parts.task_outputs, outputs()),
                                     residual ? residual + row * outputs() : nullptr, out + row * outputs(), scratch});
            }
        }
    };
    on_threads(queue.threads(), std::ref(work));
}

const std::byte* FusedLinear::pack_block(const float* x, std::size_t rows) const {
    thread_local Scratch block_memory, row_memory;
    const Matrix& matrix = weights_.matrix;
    const std::size_t row_bytes = active().activation_bytes(matrix.format, matrix.columns);
    auto* block = block_memory.at_least<std::byte>(rows * row_bytes);
    auto* scratch = row_memory.at_least<float>(round_up(matrix.columns, kGroupColumns));
    for (std::size_t row = 0; row < rows; ++row, x += matrix.columns) {
        if (norm_) norm_->apply(x, scratch);
        if (!input_scales_.empty())
            active().finish({.values = x, .gated = input_scales_.data()}, matrix.columns, scratch);
        active().pack_activations(matrix.format, norm_ || !input_scales_.empty() ? scratch : x, matrix.columns, scratch,
                                  x + matrix.columns, block + row * row_bytes);
    }
    return block;
}

}  // namespace vinostream
