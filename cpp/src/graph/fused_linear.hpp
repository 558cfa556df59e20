#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/layers.hpp"
#include "weights/matrix.hpp"

namespace vinostream {

/// A linear layer with all that comes before and after it, in two passes of the threads. They normalise and
/// quantise the rows, each row once. Then they multiply, and finish a result while it is still in the cache.
class FusedLinear {
public:
    struct Weights {
        kernels::Matrix matrix;
        std::vector<float> bias;
    };

    /// A task is a block of rows by a few outputs.
    struct Partition {
        std::size_t block_rows;
        std::size_t task_outputs;
        std::size_t tasks_per_block;
        std::size_t tasks;
        std::size_t shortest_run;
        std::size_t longest_run;
    };

    /// The matrices' columns were divided by `input_scales`, unless that is empty.
    FusedLinear(std::optional<Norm> norm, Weights weights, Activation activation, std::optional<Weights> gated,
                std::span<const float> input_scales = {});

    std::size_t outputs() const { return weights_.matrix.rows; }
    std::span<const std::byte> first_weights() const { return {weights_.matrix.strips, packed_bytes(weights_.matrix)}; }
    static Partition partition(const kernels::Matrix& matrix, std::size_t rows, std::size_t threads);
    /// Threads that are done fetch the start of `next_weights`.
    void run(std::size_t threads, std::size_t rows, const float* x, const float* residual, float* out,
             std::span<const std::byte> next_weights = {}) const;

private:
    kernels::Strided<std::byte> pack(std::size_t threads, std::size_t rows, const float* x) const;
    void pack_row(const float* row, float* scratch, std::byte* out) const;

    std::optional<Norm> norm_;
    std::span<const float> input_scales_;  ///< unless the norm has taken them in
    Weights weights_;
    Activation activation_;
    std::optional<Weights> gated_;
};

}  // namespace vinostream
