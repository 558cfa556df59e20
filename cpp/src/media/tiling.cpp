#include "media/tiling.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "core/json.hpp"

namespace vinostream {
namespace {

std::array<float, Image::kChannels> read_per_channel(const Json& field) {
    if (!field.present()) return {0.5f, 0.5f, 0.5f};
    const auto values = field.as_list<float>();
    if (values.size() == 1) return {values[0], values[0], values[0]};
    if (values.size() != Image::kChannels) field.fail("must have a number for each of red, green and blue");
    return {values[0], values[1], values[2]};
}

/// Scales the longer side to `edge`. The other keeps the proportion, and is rounded up to a multiple of `step`.
Image scale_to(const Image& image, std::size_t edge, std::size_t step, Filter filter) {
    const bool wide = image.width >= image.height;
    // In the processor's own order of operations: the rounding decides the number of tiles.
    const double aspect = static_cast<double>(image.width) / static_cast<double>(image.height);
    const auto exact =
        static_cast<std::size_t>(wide ? static_cast<double>(edge) / aspect : static_cast<double>(edge) * aspect);
    const std::size_t other = std::max<std::size_t>((exact + step - 1) / step * step, 1);
    return wide ? resize(image, other, edge, filter) : resize(image, edge, other, filter);
}

Image crop(const Image& image, std::size_t top, std::size_t left, std::size_t edge) {
    Image tile{edge, edge, {}};
    tile.rgb.reserve(edge * edge * Image::kChannels);
    for (std::size_t row = top; row < top + edge; ++row) {
        const std::uint8_t* line = &image.rgb[(row * image.width + left) * Image::kChannels];
        tile.rgb.insert(tile.rgb.end(), line, line + edge * Image::kChannels);
    }
    return tile;
}

}  // namespace

Tiling Tiling::from_folder(const std::filesystem::path& folder) {
    // transformers 5 saves it inside the processor's file.
    Json config = Json::load_if_present(folder / "processor_config.json")["image_processor"];
    if (!config.present()) config = Json::load(folder / "preprocessor_config.json");
    const auto does = [&](const char* step) { return config[step].value_or(true); };

    const auto filter = config["resample"].value_or<std::size_t>(1);
    if (filter < 1 || filter > 3) config["resample"].fail("must be 1 (Lanczos), 2 (bilinear) or 3 (bicubic)");
    const Tiling tiling{
        .longest_edge = does("do_resize") ? config["size"]["longest_edge"].dimension(kMaxEdge) : 0,
        .tile_edge = config["max_image_size"]["longest_edge"].dimension(kMaxEdge),
        .splits = does("do_image_splitting"),
        .filter = static_cast<Filter>(filter),
        .rescale = does("do_rescale") ? config["rescale_factor"].value_or(1.0 / 255) : 1,
        .mean = does("do_normalize") ? read_per_channel(config["image_mean"]) : std::array{0.f, 0.f, 0.f},
        .deviation = does("do_normalize") ? read_per_channel(config["image_std"]) : std::array{1.f, 1.f, 1.f}};
    if (std::ranges::min(tiling.deviation) <= 0) config["image_std"].fail("must be positive");
    return tiling;
}

Tiles Tiling::cut(const Image& image) const {
    check_image(image);
    Image scaled = longest_edge ? scale_to(image, longest_edge, 2, filter) : image;
    Tiles tiles;
    if (splits) {
        const std::size_t across = (std::max(scaled.height, scaled.width) + tile_edge - 1) / tile_edge;
        scaled = scale_to(scaled, across * tile_edge, tile_edge, filter);
        if (across > 1) tiles = {scaled.height / tile_edge, scaled.width / tile_edge, {}};
    }
    for (std::size_t row = 0; row < tiles.rows; ++row)
        for (std::size_t column = 0; column < tiles.columns; ++column)
            tiles.images.push_back(crop(scaled, row * tile_edge, column * tile_edge, tile_edge));
    tiles.images.push_back(resize(scaled, tile_edge, tile_edge, filter));
    return tiles;
}

void check_image(const Image& image) {
    const std::string subject = "a picture of " + std::to_string(image.width) + " x " + std::to_string(image.height);
    if (image.height == 0 || image.width == 0) throw std::invalid_argument(subject + " is empty");
    if (std::max(image.height, image.width) > Image::kMaxSide || image.height * image.width > Image::kMaxPixels)
        throw std::invalid_argument(subject + " is too large: the limits are " + std::to_string(Image::kMaxPixels) +
                                    " pixels, and " + std::to_string(Image::kMaxSide) + " on a side");
    if (image.rgb.size() != image.height * image.width * Image::kChannels)
        throw std::invalid_argument(subject + " needs 3 bytes a pixel, but has " + std::to_string(image.rgb.size()));
}

}  // namespace vinostream
