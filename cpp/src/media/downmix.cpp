#include "media/downmix.hpp"

#include <algorithm>
#include <cmath>

namespace vinostream {
namespace {

/// A channel is turned over where its correlation with the loudest is below minus this, and back where it is above.
constexpr double kClearCorrelation = 0.3;
/// In seconds.
constexpr double kPolarityMemory = 0.25;
/// A channel that is 30 dB below the loudest takes no share of the level.
constexpr double kUnusedChannel = 1e-3;

}  // namespace

Downmix::Downmix(std::size_t channels, std::size_t sample_rate)
    : channels_(channels),
      sample_rate_(static_cast<double>(sample_rate)),
      energy_(channels),
      covariance_(channels * channels),
      polarity_(channels, 1) {}

std::vector<float> Downmix::weights(std::span<const float> block) {
    const auto covariance = [&](std::size_t i, std::size_t j) -> double& { return covariance_[i * channels_ + j]; };
    const std::size_t samples = block.size() / channels_;
    const double decay = std::exp(-static_cast<double>(samples) / sample_rate_ / kPolarityMemory);
    std::size_t loudest = 0;
    for (std::size_t i = 0; i < channels_; ++i) {
        for (std::size_t j = 0; j <= i; ++j) {
            double sum = 0;
            for (std::size_t at = 0; at < samples * channels_; at += channels_) sum += block[at + i] * block[at + j];
            covariance(i, j) = covariance(j, i) = covariance(i, j) * decay + sum;
            if (i == j) energy_[i] += sum;
        }
        if (covariance(i, i) > covariance(loudest, loudest)) loudest = i;
    }

    // A microphone that is wired the wrong way round would cancel its partner.
    for (std::size_t i = 0; i < channels_; ++i) {
        const double shared = covariance(loudest, i);
        if (std::abs(shared) > kClearCorrelation * std::sqrt(covariance(i, i) * covariance(loudest, loudest)))
            polarity_[i] = shared < 0 ? -polarity_[loudest] : polarity_[loudest];
    }
    const double least = std::ranges::max(energy_) * kUnusedChannel;
    const auto in_use = std::ranges::count_if(energy_, [&](double energy) { return energy > least; });
    std::vector<float> weights = polarity_;
    for (float& weight : weights) weight /= std::max(static_cast<float>(in_use), 1.0F);
    return weights;
}

}  // namespace vinostream
