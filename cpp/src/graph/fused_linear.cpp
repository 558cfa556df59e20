#include "graph/fused_linear.hpp"

#include "platform/memory.hpp"

namespace vinostream {
namespace {

using namespace kernels;

/// A block of quantised rows is read once for every strip, so it has to stay in the second-level cache.
constexpr std::size_t kBlockBytes = 192 << 10;
/// Whole tiles on every instruction set.
constexpr std::size_t kBlockStep = 12;
constexpr std::size_t kMaxBlockRows = 96;
/// Enough for the threads to finish together.
constexpr std::size_t kTasksPerThread = 8;
/// Outputs that are multiplied before they are finished.
constexpr std::size_t kBufferedValues = 24 << 10;
constexpr std::size_t kRowsAhead = 2;
/// Multiplications in the longest run of tasks: a fraction of a millisecond, which bounds the wait for a slow thread.
constexpr std::size_t kRunWork = 32 << 20;

const float* advanced(const float* values, std::size_t offset) {
    return values ? values + offset : nullptr;
}

}  // namespace

FusedLinear::Partition FusedLinear::partition(const Matrix& matrix, std::size_t rows, std::size_t threads) {
    const std::size_t tasks_per_block = divide_up(matrix.rows, kTaskOutputs);
    const std::size_t fitting = kBlockBytes / active().activation_bytes(matrix.format, matrix.columns);
    const std::size_t for_the_cache = divide_up(rows, std::clamp(fitting, 3 * kBlockStep, kMaxBlockRows));
    const std::size_t for_the_threads =
        std::min(divide_up(kTasksPerThread * threads, tasks_per_block), rows / kBlockStep);
    const std::size_t block_rows = round_up(divide_up(rows, std::max(for_the_cache, for_the_threads)), kBlockStep);
    const std::size_t tasks = divide_up(rows, block_rows) * tasks_per_block;
    // For one row, short runs would lose more by breaking off their streams of memory than they gain in balance.
    const std::size_t shortest_run = rows == 1 ? divide_up(tasks, threads) : 1;
    return {block_rows, tasks_per_block, tasks, shortest_run,
            divide_up(kRunWork, block_rows * kTaskOutputs * matrix.columns)};
}

void FusedLinear::run(std::size_t threads, std::size_t rows, const float* x, const float* residual, float* out) const {
    if (rows == 0) return;
    const Partition parts = partition(weights_.matrix, rows, threads);
    TaskQueue queue(parts.tasks, threads, parts.shortest_run, parts.longest_run);
    const auto work = [&] {
        std::size_t packed_row = rows;
        const std::byte* block = nullptr;
        while (const TaskRange run = queue.claim()) {
            for (std::size_t task = run.begin, count = 0; task < run.end; task += count) {
                const std::size_t row = task / parts.tasks_per_block * parts.block_rows;
                const std::size_t height = std::min(parts.block_rows, rows - row), first = task % parts.tasks_per_block;
                count =
                    std::min({run.end - task, parts.tasks_per_block - first, kBufferedValues / kTaskOutputs / height});
                if (row != packed_row) block = pack_block(x + row * weights_.matrix.columns, height);
                packed_row = row;
                multiply_block(block, height,
                               {first * kTaskOutputs, std::min((first + count) * kTaskOutputs, outputs())},
                               advanced(residual, row * outputs()), out + row * outputs());
            }
        }
    };
    on_threads(queue.threads(), std::ref(work));
}

const std::byte* FusedLinear::pack_block(const float* x, std::size_t rows) const {
    thread_local Memory block_memory, row_memory;
    const Matrix& matrix = weights_.matrix;
    const std::size_t row_bytes = active().activation_bytes(matrix.format, matrix.columns);
    auto* block = block_memory.at_least<std::byte>(rows * row_bytes);
    auto* normalized = row_memory.at_least<float>(matrix.columns);
    for (std::size_t row = 0; row < rows; ++row, x += matrix.columns) {
        if (norm_) norm_->apply(x, normalized);
        active().pack_activations(matrix.format, norm_ ? normalized : x, matrix.columns, block + row * row_bytes);
    }
    return block;
}

void FusedLinear::multiply_block(const std::byte* block, std::size_t rows, TaskRange columns, const float* residual,
                                 float* out) const {
    thread_local Memory memory;
    const std::size_t width = columns.end - columns.begin, strips = divide_up(width, kStripRows);
    // An odd number of cache lines, so that the rows don't all fall into the same sets.
    const std::size_t stride = (strips | 1) * kStripRows;
    float* products = memory.at_least<float>(2 * (kBufferedValues + kMaxBlockRows * kStripRows));
    float* gated = gated_ ? products + rows * stride : nullptr;
    const auto multiply = [&](const Weights& weights, float* to) {
        active().multiply(weights.matrix, {block, rows, columns.begin / kStripRows, strips, to, stride});
        return weights.bias.empty() ? nullptr : weights.bias.data() + columns.begin;
    };
    const float* bias = multiply(weights_, products);
    const float* gated_bias = gated_ ? multiply(*gated_, gated) : nullptr;
    for (std::size_t row = 0; row < rows; ++row) {
        const std::size_t place = row * outputs() + columns.begin;
        if (row + kRowsAhead < rows) {
            prefetch(out + place + kRowsAhead * outputs(), width);
            if (residual) prefetch(residual + place + kRowsAhead * outputs(), width);
        }
        active().finish({products + row * stride, bias, activation_, advanced(gated, row * stride), gated_bias,
                         advanced(residual, place)},
                        width, out + place);
    }
}

}  // namespace vinostream
