#pragma once

#include <span>
#include <vector>

#include "models/speech/parakeet/weights.hpp"

namespace vinostream::parakeet {

/// The FastConformer's strided convolutions over time and frequency: a plain one, and then depthwise separable ones.
/// The first would make 100 MB of 30 s, so each stage computes a row only when the next wants it, and keeps a few.
class Subsampling {
public:
    Subsampling(const Json& config, Backend& backend);

    std::size_t mel_bins() const { return bins_.front(); }
    /// How many frames of 10 ms make one of its own.
    std::size_t factor() const { return factor_; }
    std::size_t frames(std::size_t mel_frames) const { return shrunk(mel_frames, filters_.size()); }
    /// A frame is `[bins, channels]`.
    std::size_t width() const { return bins_.back() * channels_; }
    /// The linear layer that is to follow, with its columns in that order.
    Dense projection(const Checkpoint& checkpoint, std::size_t outputs) const;

    /// From `[mel frames, mel_bins]` to `[frames, width]`, without the frames before `first`.
    void run(std::span<const float> features, std::size_t first, float* out) const;

private:
    class Cascade;

    std::size_t shrunk(std::size_t size, std::size_t stages) const;

    std::size_t threads_, channels_, kernel_, stride_, factor_ = 1;
    /// Of the features, and after each stage.
    std::vector<std::size_t> bins_;
    std::vector<ChannelFilters> filters_;
    /// Of the stages after the first.
    std::vector<FusedLinear> pointwise_;
};

}  // namespace vinostream::parakeet
