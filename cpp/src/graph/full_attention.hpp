#pragma once

#include <cstddef>
#include <vector>

#include "kernels/kernels.hpp"

namespace vinostream {

using kernels::Strided;

/// Attention to a sequence that is known in full: an encoder's own, or the audio that a decoder listens to. A head's
/// keys and values are packed like weights, which makes both products those of a linear layer, in 8 bits.
class FullAttention {
public:
    /// Many queries take `kernels::EncoderAttention` where there is one. It gives no scores.
    enum class Queries { Few, Many };

    FullAttention(bool exact, const kernels::HeadShape& shape, Queries queries = Queries::Few);

    const kernels::HeadShape& shape() const { return shape_; }
    std::size_t head_bytes() const;
    void pack(const float* keys, const float* values, std::size_t stride, std::byte* head) const;
    /// `scores`, if given, receives each query's scores before the softmax, less a constant. `bias`, if given, is
    /// added to them. Many queries take neither.
    void attend(const std::byte* head, std::size_t count, Strided<const float> queries, Strided<float> out,
                Strided<float> scores = {}, Strided<const float> bias = {}) const;

private:
    std::size_t head_dim() const { return keys_.columns; }
    std::size_t positions() const { return keys_.rows; }
    const float* centered(Strided<const float> rows, float* mean) const;

    kernels::HeadShape shape_;
    const kernels::EncoderAttention* flash_ = nullptr;
    std::vector<float> tail_scores_;  ///< what is added to the scores of the tail
    kernels::Matrix keys_;            ///< `[positions, head_dim]`
    kernels::Matrix values_;          ///< `[head_dim, positions]`
    std::size_t values_offset_;
    std::size_t means_offset_;
};

/// The attention of `rows` queries to rows of `[keys | values]`.
void attend_across(std::size_t threads, const FullAttention& attention, std::size_t heads, std::size_t rows,
                   Strided<const float> queries, Strided<const float> keys, float* out);
/// Self-attention over `[queries | keys | values]`.
void attend_to_all(std::size_t threads, const FullAttention& attention, std::size_t heads, const float* qkv,
                   float* out);

}  // namespace vinostream
