#include "media/fbank.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "media/samples.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kKaldiWindow = 400;
constexpr float kKaldiPreemphasis = 0.97F;

std::vector<float> kaldi_window(Fbank::Style style, std::size_t size) {
    std::vector<float> window(size);
    for (std::size_t i = 0; i < kKaldiWindow; ++i) {
        const double cosine = std::cos(2 * std::numbers::pi * static_cast<double>(i) / (kKaldiWindow - 1));
        window[i] = static_cast<float>(style == Fbank::Style::kaldi ? std::pow(0.5 - 0.5 * cosine, 0.85)
                                                                    : 32768 * (0.54 - 0.46 * cosine));
    }
    return window;
}

}  // namespace

Fbank::Fbank(Style style) : spectrogram_(kBins, kaldi_window(style, kSize), MelScale::kaldi) {}

std::vector<float> Fbank::operator()(std::span<const float> samples, std::span<const std::size_t> frames) const {
    // Each window loses its own mean, so they cannot overlap in one signal.
    std::vector<float> signal(frames.size() * kSize);
    for (std::size_t n = 0; n < frames.size(); ++n) {
        const std::span<float> window = std::span(signal).subspan(n * kSize, kKaldiWindow);
        const std::size_t first = frames[n] * kFrameSamples - (kKaldiWindow - kFrameSamples) / 2;  // it may wrap
        for (std::size_t i = 0; i < kKaldiWindow; ++i) window[i] = first + i < samples.size() ? samples[first + i] : 0;
        const float offset = (1 - kKaldiPreemphasis) * std::reduce(window.begin(), window.end()) / kKaldiWindow;
        for (std::size_t i = kKaldiWindow; i-- > 0;)
            window[i] -= kKaldiPreemphasis * window[i > 0 ? i - 1 : 0] + offset;
    }
    std::vector<float> features = spectrogram_(signal, frames.size(), kSize);
    for (float& feature : features) feature = std::log(std::max(feature, std::numeric_limits<float>::epsilon()));
    return features;
}

}  // namespace vinostream
