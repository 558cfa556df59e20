#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "media/samples.hpp"

namespace vinostream {

enum class MelScale { slaney, kaldi };

/// The power in bins of a mel scale, from transforms of `Size` samples: 400 or 512.
template <std::size_t Size>
class MelSpectrogram {
public:
    /// `window` has `Size` weights.
    MelSpectrogram(std::size_t bins, std::vector<float> window, MelScale scale = MelScale::slaney);

    std::size_t bins() const { return filters_.size(); }
    /// `[frames, bins]`. The first frame starts where `signal` does, and the last ends within it.
    std::vector<float> operator()(std::span<const float> signal, std::size_t frames,
                                  std::size_t hop = kFrameSamples) const;

private:
    /// A triangle over a few neighbouring frequencies.
    struct Filter {
        std::size_t first = 0;
        std::vector<float> weights;
    };
    std::vector<Filter> filters_;
    std::vector<float> window_;
};

}  // namespace vinostream
