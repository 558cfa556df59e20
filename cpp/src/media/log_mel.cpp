#include "media/log_mel.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "media/samples.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kWindowSamples = 400;

/// A Hann window with this period, in the middle of `size` samples.
std::vector<float> hann_window(std::size_t period, std::size_t size) {
    std::vector<float> window(size);
    for (std::size_t i = 0; i < kWindowSamples; ++i) {
        const double angle = 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(period);
        window[(size - kWindowSamples) / 2 + i] = 0.5F - 0.5F * static_cast<float>(std::cos(angle));
    }
    return window;
}

}  // namespace

LogMel::LogMel(std::size_t bins) : spectrogram_(bins, hann_window(kWindowSamples, kSize)) {}

std::vector<float> LogMel::operator()(std::span<const float> samples, std::size_t frames) const {
    constexpr float kLeastPower = 1e-10F;
    constexpr float kRange = 8;  // features are clamped to this many powers of ten below the loudest
    const std::size_t sounding = std::min(frames, (samples.size() + kSize / 2) / kFrameSamples + 1);

    // Frames are centred, so the audio, with its padding, is mirrored at both ends.
    const std::size_t length = frames * kFrameSamples;
    std::vector<float> signal(sounding * kFrameSamples + kSize);
    for (std::size_t i = 0; i < signal.size(); ++i) {
        std::size_t index = i < kSize / 2 ? kSize / 2 - i : i - kSize / 2;
        if (index >= length) index = 2 * (length - 1) - index;
        signal[i] = index < samples.size() ? samples[index] : 0;
    }

    std::vector<float> features = spectrogram_(signal, sounding);
    const float silence = std::log10(kLeastPower);
    float loudest = silence;
    for (float& feature : features) {
        feature = std::log(std::max(feature, kLeastPower)) * std::numbers::log10e_v<float>;
        loudest = std::max(loudest, feature);
    }
    features.resize(frames * spectrogram_.bins(), silence);
    for (float& feature : features) feature = (std::max(feature, loudest - kRange) + 4) / 4;
    return features;
}

NormalizedLogMel::NormalizedLogMel(std::size_t bins, float preemphasis)
    : spectrogram_(bins, hann_window(kWindowSamples - 1, kSize)), preemphasis_(preemphasis) {}

std::vector<float> NormalizedLogMel::operator()(std::span<const float> samples) const {
    constexpr float kPowerFloor = 0x1p-24F;
    constexpr double kLeastDeviation = 1e-5;
    const std::size_t frames = samples.size() / kFrameSamples, bins = spectrogram_.bins();
    std::vector<float> signal(samples.size() + kSize);
    for (std::size_t i = 0; i < samples.size(); ++i)
        signal[kSize / 2 + i] = samples[i] - (i > 0 ? preemphasis_ * samples[i - 1] : 0);

    std::vector<float> features = spectrogram_(signal, frames);
    const auto each = [&](auto visit) {
        for (std::size_t frame = 0; frame < frames; ++frame)
            for (std::size_t bin = 0; bin < bins; ++bin) visit(features[frame * bins + bin], bin);
    };
    std::vector<double> means(bins), scales(bins);
    each([&](float& feature, std::size_t bin) { means[bin] += feature = std::log(feature + kPowerFloor); });
    for (double& mean : means) mean /= static_cast<double>(frames);
    each([&](float& feature, std::size_t bin) {
        feature -= static_cast<float>(means[bin]);
        scales[bin] += feature * feature;
    });
    for (double& scale : scales)
        scale = 1 / (std::sqrt(scale / std::max(static_cast<double>(frames) - 1, 1.0)) + kLeastDeviation);
    each([&](float& feature, std::size_t bin) { feature *= static_cast<float>(scales[bin]); });
    return features;
}

}  // namespace vinostream
