#pragma once

#include "diffusion/model.hpp"
#include "graph/backend.hpp"
#include "graph/fused_linear.hpp"

// What tells PixArt's transformer where a patch is, and how noisy.
namespace vinostream {

/// A layer in f32 at any precision, for the small ones that every patch depends on.
FusedLinear exact_linear(Backend& backend, const Dense& dense, Activation activation = Activation::None);

/// Writes a row of sinusoids for each patch. Every picture is stretched to `span` by `span` positions.
void write_positions(Extent patches, double span, std::size_t width, float* out);

/// adaLN-single: one network turns the timestep into the shifts, scales and gates that all blocks share.
class Modulator {
public:
    /// Each is a row of the transformer's width. The last is the timestep's embedding, for the final norm.
    enum Part : std::size_t {
        kAttentionShift,
        kAttentionScale,
        kAttentionGate,
        kMlpShift,
        kMlpScale,
        kMlpGate,
        kEmbedding
    };

    /// With `sees_size`, as in PixArt-alpha at 1,024 pixels, it is also told the picture's size.
    Modulator(Backend& backend, std::size_t width, bool sees_size);

    std::vector<float> operator()(float timestep, Extent pixels) const;

private:
    /// Two layers over the sinusoids of a number.
    struct Embedder {
        Embedder(Backend& backend, const std::string& name, std::size_t width);
        void add(double number, float* sum) const;

        FusedLinear first, second;
    };

    std::size_t threads_, width_;
    Embedder timestep_;
    std::optional<Embedder> side_, aspect_ratio_;
    FusedLinear projection_;
};

}  // namespace vinostream
