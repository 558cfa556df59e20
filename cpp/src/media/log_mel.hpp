#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "media/mel_spectrogram.hpp"

namespace vinostream {

/// Whisper's input features: 25 ms Hann windows every 10 ms, on Slaney's mel scale.
class LogMel {
public:
    explicit LogMel(std::size_t bins);

    /// The features, `[frames, bins]`, of `samples` padded with silence to `frames`. The padding costs no transform.
    std::vector<float> operator()(std::span<const float> samples, std::size_t frames) const;

private:
    static constexpr std::size_t kSize = 400;
    MelSpectrogram<kSize> spectrogram_;
};

/// NeMo's input features: the same windows after a pre-emphasis, with each bin standardised over the clip.
class NormalizedLogMel {
public:
    static constexpr std::size_t kSize = 512;

    NormalizedLogMel(std::size_t bins, float preemphasis);

    /// `[whole frames, bins]`
    std::vector<float> operator()(std::span<const float> samples) const;

private:
    MelSpectrogram<kSize> spectrogram_;
    float preemphasis_;
};

}  // namespace vinostream
