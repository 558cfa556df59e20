#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "media/resize.hpp"

namespace vinostream {

/// Square tiles of a picture, row by row, and then all of it squeezed into one more. A small picture has only that
/// last one, and no rows or columns.
struct Tiles {
    std::size_t rows = 0;
    std::size_t columns = 0;
    std::vector<Image> images;
};

/// How Idefics3's processor prepares a picture.
struct Tiling {
    static constexpr std::size_t kMaxEdge = 4096;

    static Tiling from_folder(const std::filesystem::path& folder);

    /// Throws `std::invalid_argument` for a picture that is empty, enormous, or not of its stated size.
    Tiles cut(const Image& image) const;
    float normalized(std::size_t channel, std::uint8_t value) const {
        return (static_cast<float>(value * rescale) - mean[channel]) / deviation[channel];
    }

    /// To which a picture is first scaled, up or down. 0 leaves it as it is.
    std::size_t longest_edge;
    std::size_t tile_edge;
    bool splits;
    Filter filter;
    double rescale;
    std::array<float, Image::kChannels> mean;
    std::array<float, Image::kChannels> deviation;
};

void check_image(const Image& image);

}  // namespace vinostream
