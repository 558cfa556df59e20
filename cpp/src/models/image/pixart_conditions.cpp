#include "models/image/pixart_conditions.hpp"

#include <cmath>

namespace vinostream {
namespace {

constexpr std::size_t kFrequencies = 128;

void write_sinusoids(double position, std::size_t frequencies, float* sines, float* cosines) {
    for (std::size_t i = 0; i < frequencies; ++i) {
        const double angle = position * std::pow(1e-4, static_cast<double>(i) / static_cast<double>(frequencies));
        sines[i] = static_cast<float>(std::sin(angle));
        cosines[i] = static_cast<float>(std::cos(angle));
    }
}

std::vector<float> axis_positions(std::size_t count, double span, std::size_t width) {
    std::vector<float> rows(count * width);
    for (std::size_t i = 0; i < count; ++i)
        write_sinusoids(static_cast<double>(i) * span / static_cast<double>(count), width / 2, &rows[i * width],
                        &rows[i * width + width / 2]);
    return rows;
}

}  // namespace

FusedLinear exact_linear(Backend& backend, const Dense& dense, Activation activation) {
    return {
        std::nullopt, {backend.packed({dense.weight}, kernels::Format::F32, {}), dense.bias}, activation, std::nullopt};
}

void write_positions(Extent patches, double span, std::size_t width, float* out) {
    const std::size_t half = width / 2;
    const std::vector<float> across = axis_positions(patches.width, span, half),
                             down = axis_positions(patches.height, span, half);
    for (std::size_t patch = 0; patch < patches.area(); ++patch) {
        out = std::copy_n(&across[patch % patches.width * half], half, out);
        out = std::copy_n(&down[patch / patches.width * half], half, out);
    }
}

Modulator::Embedder::Embedder(Backend& backend, const std::string& name, std::size_t width)
    : first(exact_linear(backend, backend.checkpoint().dense(name + ".linear_1", width, 2 * kFrequencies),
                         Activation::Silu)),
      second(exact_linear(backend, backend.checkpoint().dense(name + ".linear_2", width, width))) {}

void Modulator::Embedder::add(double number, float* sum) const {
    std::vector<float> sinusoids(2 * kFrequencies), hidden(first.outputs());
    const std::vector<float> before(sum, sum + second.outputs());
    write_sinusoids(number, kFrequencies, &sinusoids[kFrequencies], sinusoids.data());
    first.run(1, 1, sinusoids.data(), nullptr, hidden.data());
    second.run(1, 1, hidden.data(), before.data(), sum);
}

Modulator::Modulator(Backend& backend, std::size_t width, bool sees_size)
    : threads_(backend.threads()),
      width_(width),
      timestep_(backend, "adaln_single.emb.timestep_embedder", width),
      projection_(exact_linear(backend, backend.checkpoint().dense("adaln_single.linear", kEmbedding * width, width))) {
    if (!sees_size) return;
    side_.emplace(backend, "adaln_single.emb.resolution_embedder", width / 3);
    aspect_ratio_.emplace(backend, "adaln_single.emb.aspect_ratio_embedder", width / 3);
}

std::vector<float> Modulator::operator()(float timestep, Extent pixels) const {
    std::vector<float> parts((kEmbedding + 1) * width_), activated(width_);
    float* embedding = &parts[kEmbedding * width_];
    timestep_.add(timestep, embedding);
    if (side_ && aspect_ratio_) {
        const auto height = static_cast<double>(pixels.height), width = static_cast<double>(pixels.width);
        side_->add(height, embedding);
        side_->add(width, embedding + width_ / 3);
        aspect_ratio_->add(height / width, embedding + 2 * (width_ / 3));
    }
    kernels::active().finish({.values = embedding, .activation = Activation::Silu}, width_, activated.data());
    projection_.run(threads_, 1, activated.data(), nullptr, parts.data());
    return parts;
}

}  // namespace vinostream
