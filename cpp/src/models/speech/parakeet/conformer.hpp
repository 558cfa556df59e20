#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/relative_attention.hpp"
#include "models/speech/parakeet/subsampling.hpp"

namespace vinostream::parakeet {

/// A clip's features on their way into the encoder, and then its frames.
struct Utterance {
    std::vector<float> values;
    /// The encoder's.
    std::size_t frames = 0;
};

/// The FastConformer encoder. The clips of a batch lie end to end in its rows, with no padding, and none sees another.
class Conformer {
public:
    /// The longest clip, in frames of 10 ms.
    static constexpr std::size_t kMaxMelFrames = 3200;

    /// `head` is the linear layer that follows it.
    Conformer(const Json& config, Backend& backend, const Dense& head);

    const Subsampling& subsampling() const { return subsampling_; }
    void encode(std::span<Utterance* const> batch);

private:
    Norm norm(const std::string& name) const { return Norm::layer(checkpoint_, name, width_, 1e-5F); }
    Value feed_forward(const Value& x, const std::string& layer, const std::string& number);
    Value attention(const Value& x, const std::string& layer, const std::shared_ptr<RelativePositions>& positions);
    Value convolution(const Value& x, const std::string& layer);
    void run(std::span<Utterance* const> batch);
    void filter_in_time(const ChannelFilters& filters, const float* x, float* out) const;

    Backend& backend_;
    const Checkpoint& checkpoint_;
    const std::size_t width_, heads_, hidden_, taps_;
    const Activation activation_;
    const Subsampling subsampling_;

    Rows rows_;
    std::vector<TaskRange> clips_;
    const std::unique_ptr<Layers> graph_;
    Value input_, output_;
    Memory encoded_;
};

}  // namespace vinostream::parakeet
