#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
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

/// An image as one `VLMPipeline` has prepared it. However many requests use it, it is encoded once.
class Picture;
using Pictures = std::vector<std::shared_ptr<Picture>>;

/// Stands for a picture in the text of a message.
inline constexpr std::string_view kPictureMark = "<image>";

}  // namespace vinostream
