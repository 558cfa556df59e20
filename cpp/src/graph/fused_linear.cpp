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

void FusedLinear::run(std::size_t threads, std::size_t rows, const float* x, const float* residual, float* out,
                      std::span<const std::byte> next_weights) const {
    if (rows == 0) return;
    const Strided<std::byte> packed = pack(threads, rows, x);
    const Projection projection{&weights_.matrix, data_or_null(weights_.bias), activation_,
                                gated_ ? &gated_->matrix : nullptr, gated_ ? data_or_null(gated_->bias) : nullptr};
    const Partition parts = partition(weights_.matrix, rows, threads);
    const auto project =
        openvino_multiplies(weights_.matrix.format, parts.block_rows) ? project_with_openvino : active().project;
    StealingQueue queue(parts.tasks, threads, parts.shortest_run, parts.longest_run);
    const auto work = [&](std::size_t seat) {
        thread_local Scratch memory;
        float* scratch = memory.at_least<float>(kScratchFloats);
        while (const TaskRange run = queue.claim(seat)) {
            for (std::size_t task = run.begin, count = 0; task < run.end; task += count) {
                const std::size_t row = task / parts.tasks_per_block * parts.block_rows;
                const std::size_t height = std::min(parts.block_rows, rows - row), first = task % parts.tasks_per_block;
                count = std::min(run.end - task, parts.tasks_per_block - first);
                project(projection, {packed[row], height, first * parts.task_outputs,
                                     std::min((first + count) * parts.task_outputs, outputs()),
                                     residual ? residual + row * outputs() : nullptr, out + row * outputs(), scratch});
            }
        }
    };
    if (!next_weights.empty()) prefetch_after_work(next_weights);
    on_threads(queue.threads(), std::ref(work));
}

Strided<std::byte> FusedLinear::pack(std::size_t threads, std::size_t rows, const float* x) const {
    constexpr std::size_t kShortestRun = 2, kLongestRun = 16;
    thread_local Scratch packed_memory;
    const Matrix& matrix = weights_.matrix;
    const std::size_t row_bytes = active().activation_bytes(matrix.format, matrix.columns);
    const Strided<std::byte> packed{packed_memory.at_least<std::byte>(rows * row_bytes), row_bytes};
    StealingQueue queue(rows, std::min(threads, divide_up(rows, kShortestRun)), kShortestRun, kLongestRun);
    const auto work = [&](std::size_t seat) {
        thread_local Scratch memory;
        float* scratch = memory.at_least<float>(round_up(matrix.columns, kGroupColumns));
        while (const TaskRange run = queue.claim(seat))
            for (std::size_t row = run.begin; row < run.end; ++row)
                pack_row(x + row * matrix.columns, scratch, packed[row]);
    };
    on_threads(queue.threads(), std::ref(work));
    return packed;
}

void FusedLinear::pack_row(const float* row, float* scratch, std::byte* out) const {
    const Matrix& matrix = weights_.matrix;
    if (norm_) norm_->apply(row, scratch);
    if (!input_scales_.empty())
        active().finish({.values = row, .gated = input_scales_.data()}, matrix.columns, scratch);
    active().pack_activations(matrix.format, norm_ || !input_scales_.empty() ? scratch : row, matrix.columns, scratch,
                              row + matrix.columns, out);
}

}  // namespace vinostream
