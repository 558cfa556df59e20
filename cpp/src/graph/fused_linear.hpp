#pragma once

#include <optional>
#include <vector>

#include "graph/layers.hpp"
#include "platform/parallel.hpp"
#include "weights/matrix.hpp"

namespace vinostream {

/// A linear layer with all that comes before and after it, in one pass of the threads: each normalises and quantises
/// a block of rows for itself, multiplies, and finishes the result while that is still in its cache.
class FusedLinear {
public:
    struct Weights {
        kernels::Matrix matrix;
        std::vector<float> bias;
    };

    /// A task is a block of rows by this many outputs: the widest tile of any instruction set.
    static constexpr std::size_t kTaskOutputs = 2 * kernels::kStripRows;

    struct Partition {
        std::size_t block_rows;
        std::size_t tasks_per_block;
        std::size_t tasks;
        std::size_t shortest_run;
        std::size_t longest_run;
    };

    FusedLinear(std::optional<Norm> norm, Weights weights, Activation activation, std::optional<Weights> gated)
        : norm_(std::move(norm)), weights_(std::move(weights)), activation_(activation), gated_(std::move(gated)) {}

    std::size_t outputs() const { return weights_.matrix.rows; }
    std::span<const std::byte> first_weights() const { return {weights_.matrix.strips, packed_bytes(weights_.matrix)}; }
    static Partition partition(const kernels::Matrix& matrix, std::size_t rows, std::size_t threads);
    void run(std::size_t threads, std::size_t rows, const float* x, const float* residual, float* out) const;

private:
    const std::byte* pack_block(const float* x, std::size_t rows) const;
    void multiply_block(const std::byte* block, std::size_t rows, TaskRange columns, const float* residual,
                        float* out) const;

    std::optional<Norm> norm_;
    Weights weights_;
    Activation activation_;
    std::optional<Weights> gated_;
};

}  // namespace vinostream
