#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace vinostream {

/// Weighs the channels of a recording so that their sum neither cancels a voice nor changes its level.
class Downmix {
public:
    Downmix(std::size_t channels, std::size_t sample_rate);

    /// Takes the next block, `[samples, channels]`, and gives each channel's weight in it.
    std::vector<float> weights(std::span<const float> block);

private:
    std::size_t channels_;
    double sample_rate_;
    /// Over the whole recording so far.
    std::vector<double> energy_;
    /// `[channels, channels]`, of the last moments.
    std::vector<double> covariance_;
    std::vector<float> polarity_;
};

}  // namespace vinostream
