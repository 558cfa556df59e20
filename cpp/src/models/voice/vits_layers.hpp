#pragma once

#include <optional>

#include "graph/signal_graph.hpp"
#include "weights/onnx.hpp"

namespace vinostream {

/// A convolution of the file, `[outputs, inputs, taps]`.
struct StoredFilter {
    OnnxFile::Array weights;
    std::vector<float> bias;
    std::size_t dilation = 1;

    float& at(std::size_t output, std::size_t input, std::size_t tap) {
        return weights.values[(output * weights.shape[1] + input) * weights.shape[2] + tap];
    }
    /// Some of the outputs, or all.
    PackedFilter pack(std::size_t first = 0, std::optional<std::size_t> count = {});
    void scale_weights(float factor);
};

struct StoredNorm {
    std::vector<float> gamma, beta;

    void operator()(const float* row, float* out) const;
};

/// Adds the layers of a VITS file to a graph, by their names in PyTorch.
class VitsLayers {
public:
    /// Adds the graph's last input, the speaker's embedding, unless that has no width.
    VitsLayers(OnnxFile& file, SignalGraph& graph, std::size_t speaker_width);

    bool has(const std::string& name) const { return file.has(name + ".bias"); }
    /// The node that applies it. The exporter folds a weight norm into a tensor without a name, but the bias keeps its.
    const OnnxFile::Node& node(const std::string& name, std::string_view type) const;
    /// With 0 for `outputs` it may have any number. It keeps a signal's length.
    StoredFilter filter(const std::string& name, std::size_t inputs, std::size_t outputs) const;
    StoredNorm norm(const std::string& name, std::size_t width) const;

    Signal convolve(const std::string& name, Signal x, std::size_t outputs, float slope = 1,
                    std::vector<Signal> addends = {}) const;
    /// The speaker's projection as a list of addends, which is empty for a voice with one speaker.
    std::vector<Signal> conditioning(const std::string& name, std::size_t outputs) const;

    OnnxFile& file;
    SignalGraph& graph;

private:
    std::optional<Signal> speaker_;
};

/// Its attention sees all of the rows, so the graph must be run on whole signals.
Signal add_text_encoder(const VitsLayers& layers, Signal embeddings);
/// Gives the logarithm of each phoneme's frames, from two channels of noise.
Signal add_duration_predictor(const VitsLayers& layers, Signal text, Signal noise);
void add_flow(const VitsLayers& layers, Signal prior);
/// All but the last tanh.
void add_vocoder(const VitsLayers& layers, Signal latents);

}  // namespace vinostream
