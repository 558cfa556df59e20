#include "diffusion/solver.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace vinostream {

// The Box-Muller transform, on blocks whose first half gives the radii and whose second gives the angles.
std::vector<float> Noise::draw(std::size_t count) {
    constexpr std::size_t kPairs = 8;
    std::vector<float> values((count + 2 * kPairs - 1) / (2 * kPairs) * 2 * kPairs);
    for (float& value : values) value = static_cast<float>(bits_() & 0xFFFFFF) * 0x1p-24f;
    for (std::size_t block = 0; block < values.size(); block += 2 * kPairs) {
        for (std::size_t i = block; i < block + kPairs; ++i) {
            const float radius = std::sqrt(-2 * std::log(1 - values[i]));
            const float angle = 2 * std::numbers::pi_v<float> * values[i + kPairs];
            values[i] = radius * std::cos(angle);
            values[i + kPairs] = radius * std::sin(angle);
        }
    }
    values.resize(count);
    return values;
}

void Solver::advance(const SolverStep& step, std::span<const float> prediction) {
    std::ranges::rotate(estimates_, estimates_.end() - 1);
    for (std::vector<float>& estimate : estimates_) estimate.resize(sample_.size());
    const std::vector<float> noise = step.noise == 0 ? std::vector<float>(sample_.size()) : noise_.draw(sample_.size());
    for (std::size_t i = 0; i < sample_.size(); ++i) {
        estimates_[0][i] = static_cast<float>(step.of_sample * sample_[i] + step.of_prediction * prediction[i]);
        double next = step.kept * sample_[i] + step.noise * noise[i];
        for (std::size_t age = 0; age < estimates_.size(); ++age) next += step.estimates[age] * estimates_[age][i];
        sample_[i] = static_cast<float>(next);
    }
}

}  // namespace vinostream
