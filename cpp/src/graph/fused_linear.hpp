#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/layers.hpp"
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
    void run(std::size_t threads, std::size_t rows, const float* x, const float* residual, float* out) const;

private:
    const std::byte* pack_block(const float* x, std::size_t rows) const;

    std::optional<Norm> norm_;
    std::span<const float> input_scales_;  ///< unless the norm has taken them in
    Weights weights_;
    Activation activation_;
    std::optional<Weights> gated_;
};

}  // namespace vinostream
