#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "decoding/random.hpp"

namespace vinostream {

enum class NoiseFor { durations, latents, excitation };

/// Standard normal values, which depend on nothing but the arguments.
inline std::vector<float> draw_noise(NoiseFor use, std::uint64_t seed, std::size_t count) {
    Random random(seed, static_cast<std::uint64_t>(use), 0);
    std::vector<float> noise;
    noise.reserve(count + 1);
    while (noise.size() < count) {  // Box-Muller
        const float radius = std::sqrt(-2 * std::log(static_cast<float>(1 - random.uniform())));
        const auto angle = static_cast<float>(2 * std::numbers::pi * random.uniform());
        noise.push_back(radius * std::cos(angle));
        noise.push_back(radius * std::sin(angle));
    }
    noise.resize(count);
    return noise;
}

}  // namespace vinostream
