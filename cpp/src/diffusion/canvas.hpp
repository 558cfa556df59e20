#pragma once

#include <atomic>

#include "diffusion/model.hpp"
#include "vinostream/image.hpp"

namespace vinostream {

/// Latents that turn into pictures, a tile at a time. Only the engine's thread uses it until it is finished.
class Canvas {
public:
    /// A latent of up to this side squared is decoded whole. A larger one is cut into tiles that fade into each other.
    static constexpr std::size_t kTileSide = 128, kOverlap = 16;

    Canvas(std::vector<float> latents, std::size_t channels, Extent extent, std::size_t scale);

    bool is_finished() const { return is_finished_; }
    const std::vector<Image>& images() const { return images_; }
    /// A tile that is abandoned stays the next.
    void decode_next_tile(LatentDecoder& decoder, const Abandoned& abandoned);

private:
    /// Where a tile lies along one side, in places.
    struct Stretch {
        std::size_t begin, end;
    };

    static std::vector<Stretch> cut(std::size_t length, bool is_whole);
    float fade(Stretch stretch, std::size_t length, std::size_t pixel) const;
    std::vector<float> crop(Stretch rows, Stretch columns) const;
    void finish_image();

    std::vector<float> latents_;
    std::size_t channels_;
    Extent extent_;
    std::size_t scale_;
    std::vector<Stretch> rows_, columns_;
    std::size_t next_tile_ = 0;
    std::vector<float> pixels_;
    std::vector<Image> images_;
    std::atomic<bool> is_finished_ = false;
};

}  // namespace vinostream
