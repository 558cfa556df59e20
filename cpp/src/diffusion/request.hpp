#pragma once

#include "diffusion/model.hpp"
#include "vinostream/image_generation.hpp"

namespace vinostream {

/// A request that has been checked against a model.
struct ImageRequest {
    /// The prompt and, if there is guidance, the negative prompt.
    std::vector<std::vector<Token>> prompts;
    double guidance_scale;
    std::size_t images;
    /// Of a latent.
    Extent extent;
    std::vector<SolverStep> steps;
    std::uint64_t seed;
    /// Empty if the seed decides.
    std::vector<float> latents;
    std::vector<std::string> warnings;
};

/// Throws `std::invalid_argument`.
ImageRequest prepare_request(const DiffusionInfo& model, const std::string& prompt,
                             const ImageGenerationConfig& config);

}  // namespace vinostream
