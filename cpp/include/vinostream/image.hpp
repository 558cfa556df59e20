#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace vinostream {

/// A picture, row by row from the top, with a byte each of red, green and blue for a pixel.
struct Image {
    static constexpr std::size_t kChannels = 3;
    static constexpr std::size_t kMaxSide = 65'535;
    static constexpr std::size_t kMaxPixels = 80'000'000;

    std::size_t height = 0;
    std::size_t width = 0;
    std::vector<std::uint8_t> rgb;
};

}  // namespace vinostream
