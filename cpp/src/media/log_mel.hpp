#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace vinostream {

/// Whisper's input features: 25 ms Hann windows every 10 ms, on Slaney's mel scale.
class LogMel {
public:
    explicit LogMel(std::size_t bins);

    /// The features, `[frames, bins]`, of `samples` padded with silence to `frames`. The padding costs no transform.
    std::vector<float> operator()(std::span<const float> samples, std::size_t frames) const;

private:
    /// A triangle over a few neighbouring frequencies.
    struct Filter {
        std::size_t first = 0;
        std::vector<float> weights;
    };
    std::vector<Filter> filters_;
};

}  // namespace vinostream
