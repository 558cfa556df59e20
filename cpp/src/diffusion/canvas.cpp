#include "diffusion/canvas.hpp"

#include <algorithm>
#include <cmath>

#include "vinostream/errors.hpp"

namespace vinostream {

Canvas::Canvas(std::vector<float> latents, std::size_t channels, Extent extent, std::size_t scale)
    : latents_(std::move(latents)),
      channels_(channels),
      extent_(extent),
      scale_(scale),
      rows_(cut(extent.height, extent.area() <= kTileSide * kTileSide)),
      columns_(cut(extent.width, extent.area() <= kTileSide * kTileSide)) {}

/// Into the fewest stretches of equal length.
std::vector<Canvas::Stretch> Canvas::cut(std::size_t length, bool is_whole) {
    if (is_whole || length <= kTileSide) return {{0, length}};
    const std::size_t span = length - kOverlap, count = (span - 1) / (kTileSide - kOverlap) + 1;
    std::vector<Stretch> stretches;
    for (std::size_t i = 0; i < count; ++i) stretches.push_back({span * i / count, span * (i + 1) / count + kOverlap});
    return stretches;
}

/// A tile's share of one of its pixels. Where two overlap, their shares add up to 1.
float Canvas::fade(Stretch stretch, std::size_t length, std::size_t pixel) const {
    const std::size_t overlap = kOverlap * scale_;
    const std::size_t from_begin = stretch.begin == 0 ? overlap : pixel;
    const std::size_t from_end = stretch.end == length ? overlap : (stretch.end - stretch.begin) * scale_ - 1 - pixel;
    return std::min(1.f, (static_cast<float>(std::min(from_begin, from_end)) + 0.5f) / static_cast<float>(overlap));
}

std::vector<float> Canvas::crop(Stretch rows, Stretch columns) const {
    std::vector<float> tile;
    for (std::size_t channel = 0; channel < channels_; ++channel) {
        for (std::size_t y = rows.begin; y < rows.end; ++y) {
            const float* row = &latents_[(images_.size() * channels_ + channel) * extent_.area() + y * extent_.width];
            tile.insert(tile.end(), row + columns.begin, row + columns.end);
        }
    }
    return tile;
}

void Canvas::decode_next_tile(LatentDecoder& decoder, const Abandoned& abandoned) {
    if (is_finished_) return;
    const Stretch rows = rows_[next_tile_ / columns_.size()], columns = columns_[next_tile_ % columns_.size()];
    const Extent extent{rows.end - rows.begin, columns.end - columns.begin};
    const std::vector<float> tile = decoder.decode(extent, crop(rows, columns), abandoned);
    if (abandoned()) return;
    if (!std::ranges::all_of(tile, [](float value) { return std::isfinite(value); }))
        throw Error("the picture overflowed as it was decoded: lower guidance_scale, or check the latents");

    pixels_.resize(extent_.area() * scale_ * scale_ * Image::kChannels);
    const float* source = tile.data();
    for (std::size_t y = 0; y < extent.height * scale_; ++y) {
        float* out = &pixels_[((rows.begin * scale_ + y) * extent_.width + columns.begin) * scale_ * Image::kChannels];
        for (std::size_t x = 0; x < extent.width * scale_; ++x) {
            const float share = fade(rows, extent_.height, y) * fade(columns, extent_.width, x);
            for (std::size_t channel = 0; channel < Image::kChannels; ++channel) *out++ += share * *source++;
        }
    }
    if (++next_tile_ == rows_.size() * columns_.size()) finish_image();
}

void Canvas::finish_image() {
    Image& image = images_.emplace_back(Image{extent_.height * scale_, extent_.width * scale_});
    image.rgb.reserve(pixels_.size());
    for (const float value : pixels_)
        image.rgb.push_back(static_cast<std::uint8_t>(std::lrint(std::clamp(value / 2 + 0.5f, 0.f, 1.f) * 255)));
    pixels_ = std::vector<float>();
    next_tile_ = 0;
    is_finished_ = images_.size() * channels_ * extent_.area() == latents_.size();
}

}  // namespace vinostream
