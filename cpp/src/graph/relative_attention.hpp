#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/backend.hpp"
#include "platform/parallel.hpp"

namespace vinostream {

/// The sinusoids of all distances within `length` positions, from the greatest down. They are computed on first use.
class RelativePositions;
std::shared_ptr<RelativePositions> relative_positions(std::size_t length, std::size_t width);

/// Self-attention with Transformer-XL's relative positions: a score is `query . key + (query + bias) . position`, where
/// a position is the projected sinusoid of the distance from the key to the query. Those depend on the weights alone,
/// so they are packed and cached like weights.
class RelativeAttention {
public:
    RelativeAttention(Backend& backend, std::size_t heads, const std::shared_ptr<RelativePositions>& positions,
                      const Tensor& projection, std::vector<float> bias);

    /// Rows are `[queries | keys | values]`. Each attends to those of its own sequence.
    void run(std::span<const TaskRange> sequences, const float* qkv, float* out) const;

private:
    /// What the positions add to the scores of `count` queries, from the `first` of a sequence on.
    kernels::Strided<const float> position_scores(std::size_t head, kernels::Strided<const float> queries,
                                                  std::size_t first, std::size_t count, std::size_t length) const;

    std::size_t threads_;
    bool exact_;
    std::size_t head_dim_;
    std::vector<kernels::Matrix> positions_;  ///< of each head
    std::vector<float> bias_;
};

}  // namespace vinostream
