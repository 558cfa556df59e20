#pragma once

#include <vector>

#include "graph/cache.hpp"
#include "graph/layers.hpp"

// Layers that keep a fixed-size state in the place of keys and values.
namespace vinostream {

/// A causal convolution of each channel by itself.
class DepthwiseFilter {
public:
    /// The weights are `[channels, taps]`, with the oldest tap first.
    DepthwiseFilter(const Dense& dense, Activation activation);

    std::size_t channels() const { return weights_.size() / taps_; }
    /// The floats of state that so many channels need.
    std::size_t history(std::size_t count) const { return (taps_ - 1) * count; }
    kernels::CausalConvolution slice(std::size_t first, std::size_t count) const;

private:
    std::size_t taps_;
    std::vector<float> weights_;
    std::vector<float> bias_;
    Activation activation_;
};

/// LFM2's gated short convolution: `c * filter(b * x)`, of `[b | c | x]`.
class ShortConvolution {
public:
    ShortConvolution(DepthwiseFilter filter, PerKind<BlockStore>& stores, std::size_t threads);

    std::size_t width() const { return filter_.channels(); }
    void run(const Pass& pass, const float* in, float* out) const;

private:
    DepthwiseFilter filter_;
    StateCache cache_;
    std::size_t threads_;
};

/// Gated DeltaNet, over `[queries | keys | values | output gates]` and `[strengths | steps]`.
struct DeltaNet {
    std::size_t key_heads;
    std::size_t value_heads;
    std::size_t key_dim;
    std::size_t value_dim;
    /// Of the queries, keys and values.
    DepthwiseFilter filter;
    /// A value head's state decays by `exp(-exp(log_rate) * softplus(step + step_bias))` with each token.
    std::vector<float> log_rates;
    std::vector<float> step_biases;
    Norm output_norm;
};

/// One layer's Gated DeltaNet, as one node: it convolves, advances the state, and normalises and gates the answer.
class GatedDeltaRule {
public:
    GatedDeltaRule(DeltaNet net, PerKind<BlockStore>& stores, std::size_t threads);

    std::size_t width() const { return net_.value_heads * net_.value_dim; }
    void run(const Pass& pass, const float* projected, const float* gates, float* out) const;

private:
    /// Some consecutive rows, for one key head and the value heads that share it.
    struct Piece {
        std::size_t key_head;
        std::size_t rows;
        kernels::Strided<const float> projected;
        kernels::Strided<const float> gates;
        kernels::Strided<float> out;
    };

    void advance(const Piece& piece, float* state) const;
    std::size_t padded_value_dim() const;
    std::size_t state_floats() const;

    DeltaNet net_;
    std::size_t group_;  ///< value heads to a key head
    /// An RMSNorm with these weights leaves a length of 1, and for queries the usual scale of attention.
    Norm key_norm_, query_norm_;
    StateCache cache_;
    std::size_t threads_;
};

}  // namespace vinostream
