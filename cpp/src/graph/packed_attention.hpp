#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace vinostream {

/// Self-attention over `[queries | keys | values]` of sequences that lie end to end, each of which sees only itself.
class PackedAttention {
public:
    PackedAttention(std::size_t threads, bool exact, std::size_t heads, std::size_t width)
        : heads(heads), threads_(threads), width_(width), exact_(exact) {}

    /// Adds `bias(head, farthest + key - query)` to each score.
    void set_bias(std::size_t farthest, const std::function<float(std::size_t, std::size_t)>& bias);
    void run(const float* qkv, float* out) const;

    const std::size_t heads;
    /// Of the sequences in the next run.
    std::vector<std::size_t> lengths;

private:
    std::size_t threads_, width_;
    bool exact_;
    std::size_t farthest_ = 0;
    std::vector<std::vector<float>> biases_;
};

}  // namespace vinostream
