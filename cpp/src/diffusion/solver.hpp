#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <vector>

namespace vinostream {

/// One step of a linear multistep solver. DPM-Solver++, DDIM and Euler's method for flows all have this form.
struct SolverStep {
    static constexpr std::size_t kMaxOrder = 3;

    /// What the denoiser is told.
    float timestep;
    /// The estimate of the clean latent is `of_sample * sample + of_prediction * prediction`.
    double of_sample;
    double of_prediction;
    /// The next sample is a sum with these weights: of this one, of the estimates from the newest back, and of noise.
    double kept = 0;
    std::array<double, kMaxOrder> estimates{};
    double noise = 0;
};

/// What diffusers calls a scheduler. It throws `std::invalid_argument` for a count that it cannot make.
using NoiseSchedule = std::function<std::vector<SolverStep>(std::size_t steps)>;

/// Gaussian noise, drawn as `torch.randn` draws it on a CPU, so that a seed means the same here as in diffusers.
class Noise {
public:
    explicit Noise(std::uint64_t seed) : bits_(static_cast<std::uint32_t>(seed ^ seed >> 32)) {}
    std::vector<float> draw(std::size_t count);

private:
    std::mt19937 bits_;
};

/// A sample on its way from noise to a picture.
class Solver {
public:
    Solver(std::vector<float> start, const Noise& noise) : sample_(std::move(start)), noise_(noise) {}

    const std::vector<float>& sample() const { return sample_; }
    const std::vector<float>& estimate() const { return estimates_[0]; }
    void advance(const SolverStep& step, std::span<const float> prediction);

private:
    std::vector<float> sample_;
    Noise noise_;
    std::array<std::vector<float>, SolverStep::kMaxOrder> estimates_;
};

}  // namespace vinostream
