#pragma once

#include <cstddef>
#include <span>

#include "vinostream/audio.hpp"

namespace vinostream {

/// Audio is measured, cut and timed in frames of 10 ms.
inline constexpr std::size_t kFramesPerSecond = 100;
inline constexpr std::size_t kFrameSamples = kSampleRate / kFramesPerSecond;

/// Throws `std::invalid_argument` if a sample is NaN or infinite.
void require_finite(std::span<const float> samples);

}  // namespace vinostream
