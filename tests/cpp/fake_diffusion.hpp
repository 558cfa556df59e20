#pragma once

#include <algorithm>

#include "diffusion/image_generator.hpp"

// A diffusion model whose estimate after step n is n everywhere, and whose pixels are the bytes in their latent.

namespace vinostream::testing {

struct FakeTextEncoder : TextEncoder {
    std::vector<TextEmbedding> encode(std::span<const std::vector<Token>> prompts, const Abandoned&) override {
        return std::vector<TextEmbedding>(prompts.size());
    }
};

struct FakeDenoiser : Denoiser {
    std::function<void(std::span<const Row>, const Abandoned&)> on_pass;

    void predict(std::span<const Row> rows, const Abandoned& abandoned) override {
        if (on_pass) on_pass(rows, abandoned);
        for (const Row& row : rows) std::fill_n(row.prediction, row.extent.area(), row.timestep);
    }
};

struct FakeDecoder : LatentDecoder {
    std::function<void(Extent, std::vector<float>& pixels)> on_tile;

    std::vector<float> decode(Extent extent, std::span<const float> latent, const Abandoned&) override {
        std::vector<float> pixels;
        for (const float value : latent) pixels.insert(pixels.end(), Image::kChannels, value / 127.5f - 1);
        if (on_tile) on_tile(extent, pixels);
        return pixels;
    }
};

inline std::shared_ptr<ImageGenerator> fake_image_generator(FakeDenoiser denoiser = {}, FakeDecoder decoder = {},
                                                            std::size_t free_bytes = SIZE_MAX) {
    const auto schedule = [](std::size_t steps) {
        std::vector<SolverStep> plan;
        while (plan.size() < steps) plan.push_back({static_cast<float>(plan.size() + 1), 0, 1, 0, {1}});
        return plan;
    };
    return std::make_shared<ImageGenerator>(
        DiffusionModel{{.channels = 1,
                        .scale = 1,
                        .patch = 1,
                        .trained_side = 4,
                        .prompt_tokens = 8,
                        .patch_bytes = 1000,
                        .place_bytes = 1000,
                        .free_bytes = free_bytes,
                        .tokenize = [](const std::string&, std::size_t) { return TokenizedPrompt{{1}}; },
                        .schedule = schedule},
                       std::make_unique<FakeTextEncoder>(),
                       std::make_unique<FakeDenoiser>(std::move(denoiser)),
                       std::make_unique<FakeDecoder>(std::move(decoder))});
}

}  // namespace vinostream::testing
