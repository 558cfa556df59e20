#pragma once

#include <cstddef>

#include "kernels/kernels.hpp"

namespace vinostream {

template <class T>
struct Strided {
    T* data = nullptr;
    std::size_t stride = 0;

    T* operator[](std::size_t row) const { return data + row * stride; }
};

/// Attention to a sequence that is known in full: an encoder's own, or the audio that a decoder listens to. A head's
/// keys and values are packed like weights, which makes both products those of a linear layer, in 8 bits.
class FullAttention {
public:
    FullAttention(bool exact, std::size_t head_dim, std::size_t positions);

    std::size_t head_bytes() const { return means_offset_ + kernels::round_up(head_dim() * sizeof(float), 64); }
    void pack(const float* keys, const float* values, std::size_t stride, std::byte* head) const;
    /// `scores`, if given, receives each query's scores before the softmax, less a constant.
    void attend(const std::byte* head, std::size_t count, Strided<const float> queries, Strided<float> out,
                Strided<float> scores = {}) const;

private:
    std::size_t head_dim() const { return keys_.columns; }
    std::size_t positions() const { return keys_.rows; }
    const float* centered(Strided<const float> rows, float* mean) const;

    kernels::Matrix keys_;    ///< `[positions, head_dim]`
    kernels::Matrix values_;  ///< `[head_dim, positions]`
    std::size_t values_offset_;
    std::size_t means_offset_;
};

}  // namespace vinostream
