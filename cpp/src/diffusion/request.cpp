#include "diffusion/request.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "diffusion/canvas.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kMaxImages = 64;
/// The published models begin at this size. Far from its own, a model repeats its subject or crops it.
constexpr std::size_t kSmallestTrainedSide = 256;

void refuse_unless(bool condition, const std::string& message) {
    if (!condition) throw std::invalid_argument(message);
}

std::string spell_size(Extent pixels) {
    return std::to_string(pixels.width) + " x " + std::to_string(pixels.height);
}

std::string spell_shape(const std::vector<std::size_t>& shape) {
    std::string text;
    for (const std::size_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
    return "[" + text + "]";
}

/// The most patches that a picture may have, for the memory that there is.
std::size_t fitting_patches(const DiffusionInfo& model, const ImageRequest& request) {
    const std::size_t places = model.patch * model.patch, pixels = places * model.scale * model.scale;
    // Every step leaves its estimates in the channel. Beside them are the solver's, and the pictures themselves.
    const std::size_t latents =
        (request.steps.size() + 2 * SolverStep::kMaxOrder) * places * model.channels * sizeof(float);
    const std::size_t held = model.patch_bytes + request.images * (latents + pixels * Image::kChannels) +
                             pixels * Image::kChannels * sizeof(float);
    const std::size_t decoding = places * model.place_bytes, tile = Canvas::kTileSide * Canvas::kTileSide / places;
    const std::size_t whole = model.free_bytes / (held + decoding);
    return whole < tile ? whole : (model.free_bytes - tile * decoding) / held;
}

void check_size(const DiffusionInfo& model, Extent pixels, std::size_t fitting) {
    const std::size_t unit = model.scale * model.patch, most = std::min(fitting, Denoiser::kMaxPatches);
    const std::size_t side = static_cast<std::size_t>(std::sqrt(most)) * unit;
    const std::string sizes = "Each side must be a multiple of " + std::to_string(unit) +
                              ", and the area at most that of " + spell_size({side, side}) +
                              ". The model was trained at " + spell_size({model.trained_side, model.trained_side});
    const auto nearest = [&](std::size_t length) {
        return std::max((length + unit / 2) / unit, std::size_t{1}) * unit;
    };
    const std::size_t patches = nearest(pixels.height) / unit * (nearest(pixels.width) / unit);
    refuse_unless(patches <= Denoiser::kMaxPatches, spell_size(pixels) + " is too large. " + sizes);
    refuse_unless(patches <= fitting, spell_size(pixels) + " does not fit in this machine's memory. " + sizes);
    refuse_unless(pixels.height % unit == 0 && pixels.width % unit == 0,
                  "the model cannot draw " + spell_size(pixels) + ", and the nearest that it can is " +
                      spell_size({nearest(pixels.height), nearest(pixels.width)}) + ". " + sizes);
}

}  // namespace

void ImageGenerationConfig::validate() const {
    const auto between = [](const std::string& name, std::optional<std::size_t> value, std::size_t low,
                            std::size_t high) {
        refuse_unless(!value || (*value >= low && *value <= high),
                      name + " must be between " + std::to_string(low) + " and " + std::to_string(high));
    };
    refuse_unless(num_inference_steps > 0, "num_inference_steps must be at least 1");
    between("num_images_per_prompt", num_images_per_prompt, 1, kMaxImages);
    between("max_sequence_length", max_sequence_length, 2, Denoiser::kMaxPromptTokens);
    refuse_unless(width != 0u && height != 0u, "width and height must be at least 1");
    refuse_unless(guidance_scale >= 0 && std::isfinite(guidance_scale), "guidance_scale must be a number, 0 or more");
    if (!latents) return;
    double count = 1;
    for (const std::size_t size : latents->shape) count *= static_cast<double>(size);
    refuse_unless(latents->shape.size() == 4 && count > 0 && count == static_cast<double>(latents->values.size()),
                  "latents must fill a shape [pictures, channels, height, width], not " + spell_shape(latents->shape));
    refuse_unless(std::ranges::all_of(latents->values, [](float value) { return std::isfinite(value); }),
                  "latents must be finite");
}

ImageRequest prepare_request(const DiffusionInfo& model, const std::string& prompt,
                             const ImageGenerationConfig& config) {
    config.validate();
    ImageRequest request{.guidance_scale = config.guidance_scale,
                         .images = config.num_images_per_prompt,
                         .steps = model.schedule(config.num_inference_steps),
                         .seed = config.rng_seed};

    const auto side = [&](std::optional<std::size_t> given, std::size_t axis) {
        constexpr std::size_t kFarTooLarge = 1 << 30;  // beyond which an area could overflow
        return std::min(given.value_or(config.latents ? config.latents->shape[axis] * model.scale : model.trained_side),
                        kFarTooLarge);
    };
    const Extent pixels{side(config.height, 2), side(config.width, 3)}, trained{model.trained_side, model.trained_side};
    check_size(model, pixels, fitting_patches(model, request));
    request.extent = {pixels.height / model.scale, pixels.width / model.scale};
    if (model.trained_side >= kSmallestTrainedSide &&
        (pixels.area() > 2 * trained.area() || 2 * pixels.area() < trained.area()))
        request.warnings.push_back("the model was trained at " + spell_size(trained) + ", and may draw poorly at " +
                                   spell_size(pixels));
    if (config.latents) {
        const std::vector shape{request.images, model.channels, request.extent.height, request.extent.width};
        refuse_unless(config.latents->shape == shape, "latents must have the shape " + spell_shape(shape) +
                                                          " for this request, not " +
                                                          spell_shape(config.latents->shape));
        request.latents = config.latents->values;
    }

    const auto add_prompt = [&](const std::string& text, const std::string& name) {
        TokenizedPrompt tokenized = model.tokenize(text, config.max_sequence_length.value_or(model.prompt_tokens));
        request.prompts.push_back(std::move(tokenized.tokens));
        for (const std::string& loss : tokenized.losses) request.warnings.push_back(name + loss);
    };
    add_prompt(prompt, "the prompt ");
    if (config.guidance_scale > 1)
        add_prompt(config.negative_prompt, "the negative prompt ");
    else if (!config.negative_prompt.empty())
        request.warnings.emplace_back("negative_prompt has no effect unless guidance_scale is above 1");
    return request;
}

}  // namespace vinostream
