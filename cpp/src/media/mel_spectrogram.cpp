#include "media/mel_spectrogram.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "media/fft.hpp"

namespace vinostream {
namespace {

// Slaney's scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
const double kLogStep = std::log(6.4) / 27;

double to_hertz(double mel) {
    return mel < 15 ? mel * 1000 / 15 : 1000 * std::exp((mel - 15) * kLogStep);
}

/// A triangle in hertz, of an area that is the same for all.
double slaney_weight(std::size_t bin, std::size_t bins, double hertz) {
    const double step = (15 + std::log(kSampleRate / 2000.0) / kLogStep) / static_cast<double>(bins + 1);
    const auto edge = [&](std::size_t i) { return to_hertz(step * static_cast<double>(bin + i)); };
    const double low = edge(0), centre = edge(1), high = edge(2);
    return std::min((hertz - low) / (centre - low), (high - hertz) / (high - centre)) * 2 / (high - low);
}

/// A triangle in mel, of height 1. The first begins at 20 Hz.
double kaldi_weight(std::size_t bin, std::size_t bins, double hertz) {
    const auto mel = [](double frequency) { return std::log1p(frequency / 700) - std::log1p(20.0 / 700); };
    return 1 -
           std::abs(mel(hertz) / mel(kSampleRate / 2.0) * static_cast<double>(bins + 1) - static_cast<double>(bin + 1));
}

}  // namespace

template <std::size_t Size>
MelSpectrogram<Size>::MelSpectrogram(std::size_t bins, std::vector<float> window, MelScale scale)
    : filters_(bins), window_(std::move(window)) {
    for (std::size_t bin = 0; bin < bins; ++bin) {
        Filter& filter = filters_[bin];
        for (std::size_t k = 0; k <= Size / 2; ++k) {
            const double hertz = static_cast<double>(k * kSampleRate) / Size;
            const double weight = (scale == MelScale::slaney ? slaney_weight : kaldi_weight)(bin, bins, hertz);
            if (weight <= 0) continue;
            if (filter.weights.empty()) filter.first = k;
            filter.weights.push_back(static_cast<float>(weight));
        }
    }
}

template <std::size_t Size>
std::vector<float> MelSpectrogram<Size>::operator()(std::span<const float> signal, std::size_t frames,
                                                    std::size_t hop) const {
    using fft::Complex, fft::kGroup;
    std::vector<float> energies(frames * bins());
    for (std::size_t first = 0; first < frames; first += kGroup) {
        std::array<const float*, kGroup> at{};
        for (std::size_t i = 0; i < kGroup; ++i) at[i] = &signal[std::min(first + i, frames - 1) * hop];
        const auto power = fft::power_spectra<Size>(at, window_.data());
        for (std::size_t bin = 0; bin < bins(); ++bin) {
            Complex sum{};
            const Complex* term = &power[filters_[bin].first];
            for (const float weight : filters_[bin].weights) {
                sum = sum + Complex{weight * term->re, weight * term->im};
                ++term;
            }
            for (std::size_t i = 0; i < std::min(kGroup, frames - first); ++i)
                energies[(first + i) * bins() + bin] = sum.of_frame(i);
        }
    }
    return energies;
}

template class MelSpectrogram<400>;
template class MelSpectrogram<512>;

}  // namespace vinostream
