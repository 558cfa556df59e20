#pragma once

#include <memory>
#include <vector>

#include "core/json.hpp"
#include "graph/backend.hpp"
#include "media/tiling.hpp"

namespace vinostream {

/// Idefics3's SigLIP encoder and its connector, which turn a tile into embeddings of the language model.
class VisionTower {
public:
    VisionTower(const Json& config, Backend& backend, const Tiling& tiling, std::size_t text_width);

    std::size_t tokens_per_tile() const { return tokens_.count; }
    /// `[tokens_per_tile, text_width]`
    std::vector<float> encode(const Image& tile);

private:
    void build_encoder(const Json& config, Backend& backend);
    void build_connector(Backend& backend);

    Tiling tiling_;
    std::size_t width_;
    std::size_t text_width_;
    std::size_t patch_edge_;
    std::size_t patches_across_;
    /// The patch, by its number in reading order, that each row of the encoder holds.
    std::vector<std::size_t> patch_order_;

    Rows patches_{0};
    Rows tokens_{0};
    std::unique_ptr<Layers> encoder_;
    std::unique_ptr<Layers> connector_;
    Value pixels_;
    Value merged_patches_;
};

}  // namespace vinostream
