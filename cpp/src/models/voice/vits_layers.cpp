#include "models/voice/vits_layers.hpp"

namespace vinostream {

PackedFilter StoredFilter::pack(std::size_t first, std::optional<std::size_t> count) {
    const PackedFilter::Shape shape{count.value_or(weights.shape[0]), weights.shape[1], weights.shape[2], dilation};
    return {shape,
            {&bias[first], &bias[first] + shape.outputs},
            [&](std::size_t output, std::size_t input, std::size_t tap) { return at(first + output, input, tap); }};
}

void StoredFilter::scale_weights(float factor) {
    for (float& weight : weights.values) weight *= factor;
}

void StoredNorm::operator()(const float* row, float* out) const {
    kernels::active().normalize({gamma.data(), beta.data(), 1e-5f, true}, row, gamma.size(), out);
}

VitsLayers::VitsLayers(OnnxFile& file, SignalGraph& graph, std::size_t speaker_width) : file(file), graph(graph) {
    if (speaker_width) speaker_ = graph.input(speaker_width, true);
}

const OnnxFile::Node& VitsLayers::node(const std::string& name, std::string_view type) const {
    const OnnxFile::Node* found = file.consumer(name + (has(name) ? ".bias" : ".weight"), type);
    if (!found || found->inputs.size() < 2) file.fail("the layer " + name + " is missing");
    return *found;
}

StoredFilter VitsLayers::filter(const std::string& name, std::size_t inputs, std::size_t outputs) const {
    constexpr std::size_t kMostDilation = 1024;
    const OnnxFile::Node& conv = node(name, "Conv");
    StoredFilter filter{file.read(conv.inputs[1], {outputs, inputs, 0}), {}, conv.attribute("dilations", 1)};
    outputs = filter.weights.shape[0];
    filter.bias = has(name) ? file.read(name + ".bias", {outputs}).values : std::vector<float>(outputs);
    if (filter.dilation > kMostDilation || conv.attribute("strides", 1) != 1)
        file.fail("the layer " + name + " has an unexpected stride or dilation");
    return filter;
}

StoredNorm VitsLayers::norm(const std::string& name, std::size_t width) const {
    return {file.read(name + ".gamma", {width}).values, file.read(name + ".beta", {width}).values};
}

Signal VitsLayers::convolve(const std::string& name, Signal x, std::size_t outputs, float slope,
                            std::vector<Signal> addends) const {
    return graph.convolve(x, filter(name, x.width, outputs).pack(), slope, std::move(addends));
}

std::vector<Signal> VitsLayers::conditioning(const std::string& name, std::size_t outputs) const {
    if (!speaker_) return {};
    return {convolve(name, *speaker_, outputs)};
}

}  // namespace vinostream
