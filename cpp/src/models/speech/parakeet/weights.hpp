#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "graph/backend.hpp"
#include "graph/fused_linear.hpp"

// Parakeet's tensors, in the forms that its parts compute with.
namespace vinostream::parakeet {

/// Like `read_activation`, and it knows ReLU too.
Activation activation_of(const Json& field);

/// Reads a linear layer, or a pointwise convolution: `shape` then ends in ones.
Dense read_dense(const Checkpoint& checkpoint, const std::string& name, const std::vector<std::size_t>& shape);
/// A tensor whose rows are changed as they are read.
Tensor rewritten(const Tensor& tensor, std::function<void(std::span<float> row)> rewrite);
Dense scaled(Dense dense, float factor);

/// A linear layer that runs outside any graph, in at least 8 bits.
FusedLinear free_linear(Backend& backend, const Dense& dense, Activation activation = Activation::None);

/// A filter for each channel.
struct ChannelFilters {
    /// From weights `[channels, taps]`.
    ChannelFilters(const Dense& filters, Activation activation, bool one_input_channel = false);

    /// Takes in the batch norm that follows it.
    void fold(const Checkpoint& checkpoint, const std::string& norm);
    /// `inputs` has a row for each tap.
    void apply(const float* const* inputs, float* out) const {
        kernels::active().depthwise(
            {taps, channels, inputs, weights.data(), bias.data(), activation, one_input_channel}, out);
    }

    std::size_t taps;
    std::size_t channels;
    std::vector<float> weights;  ///< `[taps, channels]`
    std::vector<float> bias;
    /// What a tap beyond the edge reads.
    std::vector<float> zeros;
    Activation activation;
    bool one_input_channel;
};

}  // namespace vinostream::parakeet
