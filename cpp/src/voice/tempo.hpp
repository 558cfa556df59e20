#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace vinostream {

/// Rounds each phoneme's length up to whole frames, as in training, such that the sum is that at speed 1 over `speed`.
std::vector<std::size_t> whole_frames(std::span<const float> lengths, double speed);

}  // namespace vinostream
