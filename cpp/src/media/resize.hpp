#pragma once

#include "vinostream/image.hpp"

namespace vinostream {

/// Numbered as in Pillow, and so in `preprocessor_config.json`.
enum class Filter { Lanczos = 1, Bilinear = 2, Bicubic = 3 };

/// Gives the same bytes as Pillow, which is what the models were trained on.
Image resize(const Image& image, std::size_t height, std::size_t width, Filter filter);

}  // namespace vinostream
