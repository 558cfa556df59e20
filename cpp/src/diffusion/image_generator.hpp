#pragma once

#include "diffusion/request.hpp"
#include "engine/engine.hpp"

namespace vinostream {

template <class Item>
class Channel;

/// A diffusion model on an engine, which is yet to be started.
class ImageGenerator {
public:
    explicit ImageGenerator(DiffusionModel model);

    std::shared_ptr<Channel<DenoisingStep>> draw(ImageRequest request, Priority priority) const;

    const DiffusionInfo info;
    const std::shared_ptr<Engine> engine;
};

}  // namespace vinostream
