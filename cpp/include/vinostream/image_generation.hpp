#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "vinostream/image.hpp"
#include "vinostream/metrics.hpp"
#include "vinostream/status.hpp"

namespace vinostream {

class Estimate;

/// Pictures in a model's latent space.
struct Latents {
    /// `[pictures, channels, height, width]`
    std::vector<std::size_t> shape;
    std::vector<float> values;
};

struct ImageGenerationConfig {
    /// In pixels. By default those of `latents`, or else the size that the model was trained at.
    std::optional<std::size_t> width;
    std::optional<std::size_t> height;
    std::size_t num_inference_steps = 20;
    /// Classifier-free guidance. At 1 or less there is none, and a step takes half the time.
    double guidance_scale = 4.5;
    /// What the guidance leads away from.
    std::string negative_prompt;
    std::size_t num_images_per_prompt = 1;
    /// The same seed gives the same pictures.
    std::uint64_t rng_seed = 0;
    /// The starting noise, in place of the seed's.
    std::optional<Latents> latents;
    /// The tokens at which a prompt is cut. By default as many as the model was trained on.
    std::optional<std::size_t> max_sequence_length;

    /// Throws `std::invalid_argument`.
    void validate() const;
};

/// What a streamer or a stream gets after each step.
struct DenoisingStep {
    /// How many steps are done, from 1 to `steps`.
    std::size_t step = 0;
    std::size_t steps = 0;

    /// The model's estimate of a finished picture at this step. The first call waits for all of them to be decoded.
    Image preview(std::size_t index = 0) const;

    /// The library's own.
    std::shared_ptr<Estimate> estimate;
};

struct ImageResult {
    /// After STOP, the previews of the last step that was delivered, if any was. After CANCEL, none.
    std::vector<Image> images;
    /// The steps that were delivered.
    std::size_t steps = 0;
    GenerationStatus status = GenerationStatus::FINISHED;
    std::vector<std::string> warnings;
    /// A step counts as a token.
    PerfMetrics perf_metrics;

    /// The library's own: what `images` will be decoded from.
    std::shared_ptr<Estimate> estimate;
};

}  // namespace vinostream
