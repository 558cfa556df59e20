#pragma once

#include "media/mel_spectrogram.hpp"

namespace vinostream {

/// Kaldi's log filter banks, which speaker models take.
class Fbank {
public:
    static constexpr std::size_t kBins = 80;

    enum class Style {
        /// Povey's window, on samples from -1 to 1.
        kaldi,
        /// Hamming's, on samples of 16 bits.
        wespeaker,
    };

    explicit Fbank(Style style);

    /// `[frames, kBins]`, for these of the 10 ms frames of `samples`. Each window has its frame in the middle.
    std::vector<float> operator()(std::span<const float> samples, std::span<const std::size_t> frames) const;

private:
    static constexpr std::size_t kSize = 512;
    MelSpectrogram<kSize> spectrogram_;
};

}  // namespace vinostream
