#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "diffusion/solver.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/token.hpp"

// The parts of a latent diffusion model. Only the engine's thread calls them.
namespace vinostream {

/// The places of a latent, or the pixels of a picture.
struct Extent {
    std::size_t height = 0;
    std::size_t width = 0;

    std::size_t area() const { return height * width; }
};

/// Whether nobody wants the result any more. A call takes seconds, so it asks now and then, and may return nonsense.
using Abandoned = std::function<bool()>;

/// A prompt as the denoiser attends to it: a row for each token.
struct TextEmbedding {
    std::size_t tokens = 0;
    std::vector<float> values;
};

class TextEncoder {
public:
    virtual ~TextEncoder() = default;
    virtual std::vector<TextEmbedding> encode(std::span<const std::vector<Token>> prompts, const Abandoned&) = 0;
};

class Denoiser {
public:
    /// A row of a batch. The latent and the prediction are `[channels, height, width]`.
    struct Row {
        Extent extent;
        const float* latent;
        float timestep;
        const TextEmbedding* text;
        float* prediction;
    };

    virtual ~Denoiser() = default;
    /// The rows hold one latent of any size, or up to `kPassRows` with `kPassPatches` patches in all.
    virtual void predict(std::span<const Row> rows, const Abandoned&) = 0;

    static constexpr std::size_t kPassRows = 16, kPassPatches = 4096;
    /// Of one latent: 4,096 pixels square for the published models.
    static constexpr std::size_t kMaxPatches = 65'536;
    static constexpr std::size_t kMaxPromptTokens = 512;
};

class LatentDecoder {
public:
    virtual ~LatentDecoder() = default;
    /// From `[channels, height, width]` to rows of pixels, whose red, green and blue go from -1 to 1.
    virtual std::vector<float> decode(Extent extent, std::span<const float> latent, const Abandoned&) = 0;
};

struct TokenizedPrompt {
    std::vector<Token> tokens;
    /// What is lost of the prompt, each as the end of a sentence: "is cut ...".
    std::vector<std::string> losses;
};

/// What it takes to check and prepare a request. Any thread may use it, also after the model is freed.
struct DiffusionInfo {
    std::size_t channels;
    /// Pixels to a place of the latent, and places to a patch of the denoiser, along a side.
    std::size_t scale;
    std::size_t patch;
    /// The side of the square that it was trained at, in pixels.
    std::size_t trained_side;
    std::size_t prompt_tokens;
    /// Working memory: the denoiser's for a patch, the decoder's for a place, and what is left beside the weights.
    std::size_t patch_bytes = 0;
    std::size_t place_bytes = 0;
    std::size_t free_bytes = SIZE_MAX;
    std::function<TokenizedPrompt(const std::string& prompt, std::size_t max_tokens)> tokenize;
    NoiseSchedule schedule;
    Description description;
};

struct DiffusionModel {
    DiffusionInfo info;
    std::unique_ptr<TextEncoder> text_encoder;
    std::unique_ptr<Denoiser> denoiser;
    std::unique_ptr<LatentDecoder> decoder;
};

}  // namespace vinostream
