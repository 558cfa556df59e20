#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/relative_attention.hpp"
#include "models/speech/parakeet/subsampling.hpp"

namespace vinostream::parakeet {

/// What the encoder has computed of a clip that is still growing.
struct LeftContext {
    struct Layer {
        RelativeAttention::Cache attention;
        /// The input of the depthwise convolution.
        std::vector<float> gated;
    };

    std::vector<Layer> layers;
    std::vector<float> encoded;
};

/// A clip's features on their way into the encoder, and then its frames.
struct Utterance {
    std::vector<float> values;
    /// The encoder's.
    std::size_t frames = 0;
    /// If there is one, the first `kept` frames are taken from it, and it takes the others.
    std::shared_ptr<LeftContext> context = {};
    std::size_t kept = 0;

    std::size_t new_frames() const { return frames - kept; }
};

/// The FastConformer encoder. The clips of a batch lie end to end in its rows, with no padding, and none sees another.
class Conformer {
public:
    /// The longest clip, in frames of 10 ms.
    static constexpr std::size_t kMaxMelFrames = 3200;

    /// `head` is the linear layer that follows it.
    Conformer(const Json& config, Backend& backend, const Dense& head);

    const Subsampling& subsampling() const { return subsampling_; }
    /// The budget of a step. With so many frames, arithmetic hides the reading of the weights and every thread has
    /// work, and more would only keep other work waiting.
    std::size_t step_frames() const { return std::max<std::size_t>(192, 32 * backend_.threads()); }
    void encode(std::span<Utterance* const> batch);

private:
    Norm norm(const std::string& name) const { return Norm::layer(checkpoint_, name, width_, 1e-5F); }
    Value feed_forward(const Value& x, const std::string& layer, const std::string& number);
    Value attention(const Value& x, std::size_t index, const std::shared_ptr<RelativePositions>& positions);
    Value convolution(const Value& x, std::size_t index);
    void attend(const RelativeAttention& attention, std::size_t layer, const float* qkv, float* out) const;
    void run(std::span<Utterance* const> batch);
    void filter_in_time(const ChannelFilters& filters, std::size_t layer, const float* x, float* out) const;

    Backend& backend_;
    const Checkpoint& checkpoint_;
    const std::size_t layers_, width_, heads_, hidden_, taps_;
    const Activation activation_;
    const Subsampling subsampling_;

    Rows rows_;
    std::span<Utterance* const> batch_;
    /// The rows of each.
    std::vector<TaskRange> clips_;
    const std::unique_ptr<Layers> graph_;
    Value input_, output_;
    Memory encoded_;
};

}  // namespace vinostream::parakeet
