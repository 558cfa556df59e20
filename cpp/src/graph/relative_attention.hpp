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
    /// Each head's rows of `[key | value]`.
    using Cache = std::vector<std::vector<float>>;

    struct Sequence {
        TaskRange rows;
        /// The position of the first row. The cache has those before it, and takes the new ones.
        std::size_t first = 0;
        Cache* cache = nullptr;
    };

    RelativeAttention(Backend& backend, std::size_t heads, const std::shared_ptr<RelativePositions>& positions,
                      const Tensor& projection, std::vector<float> bias);

    /// Rows are `[queries | keys | values]`. Each attends to those of its own sequence.
    void run(std::span<const Sequence> sequences, const float* qkv, float* out) const;

private:
    void extend_cache(const Sequence& sequence, std::size_t head, const float* qkv) const;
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
