#pragma once

#include <map>
#include <memory>

#include "graph/backend.hpp"

namespace ov {
class InferRequest;
}

namespace vinostream {

/// Convolutions of stride 1 by OpenVINO's stock op, on a few small tiles at a time. The shapes are then static whatever
/// the picture's size, and the weights are an input, so that all layers of one shape share a compiled model.
class Conv2d {
public:
    static constexpr std::size_t kTileSide = 32, kTiles = 4;

    struct Shape {
        std::size_t outputs, inputs, kernel;

        /// Of an input tile, which has a margin for the kernel's reach.
        std::size_t padded_side() const { return kTileSide + kernel - 1; }
        auto operator<=>(const Shape&) const = default;
    };

    explicit Conv2d(const Backend& backend);

    /// From `[kTiles, padded_side, padded_side, inputs]` to `[kTiles, kTileSide, kTileSide, outputs]`, with the weights
    /// `[outputs, inputs, kernel, kernel]`.
    void run(const Shape& shape, float* weights, float* tiles, float* out);

private:
    ov::InferRequest& request_for(const Shape& shape);

    const Backend& backend_;
    std::map<Shape, std::shared_ptr<ov::InferRequest>> requests_;
};

}  // namespace vinostream
