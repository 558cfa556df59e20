#include <algorithm>

#include "models/voice/vits_layers.hpp"

namespace vinostream {
namespace {

/// The number of layers whose names are `prefix`, a number from 0 in steps of `step`, and `suffix`.
std::size_t count_layers(const VitsLayers& layers, const std::string& prefix, const std::string& suffix = "",
                         std::size_t step = 1) {
    std::size_t count = 0;
    while (layers.has(std::string(prefix).append(std::to_string(count * step)).append(suffix))) ++count;
    return count;
}

/// Gives the sum of the skip connections.
Signal add_wavenet(const VitsLayers& layers, const std::string& name, Signal x) {
    const std::size_t depth = count_layers(layers, name + ".in_layers."), width = x.width;
    if (depth == 0) layers.file.fail("the layers of " + name + " are missing");
    const std::vector<Signal> speaker = layers.conditioning(name + ".cond_layer", 2 * width * depth);
    std::vector<Signal> skips;
    for (std::size_t layer = 0; layer < depth; ++layer) {
        std::vector<Signal> own;
        if (!speaker.empty()) own = {speaker[0].channels(2 * width * layer, 2 * width)};
        const Signal both = layers.convolve(name + ".in_layers." + std::to_string(layer), x, 2 * width, 1, own);
        const Signal gated = layers.graph.map("gate", {both}, width, 0, [width](auto in, auto time, float* out) {
            kernels::active().gated_tanh(in[0][time], in[0][time] + width, width, out);
        });
        const std::size_t residuals = layer + 1 < depth ? width : 0;
        StoredFilter filter =
            layers.filter(name + ".res_skip_layers." + std::to_string(layer), width, residuals + width);
        if (residuals) x = layers.graph.convolve(gated, filter.pack(0, width), 1, {x});
        skips = {layers.graph.convolve(gated, filter.pack(residuals, width), 1, skips)};
    }
    return skips[0];
}

/// `scale` is folded into the weights, which a leaky ReLU before them allows.
Signal add_upsampling(const VitsLayers& layers, const std::string& name, Signal x, float scale, float slope) {
    const OnnxFile::Node& node = layers.node(name, "ConvTranspose");
    const OnnxFile::Array stored = layers.file.read(node.inputs[1], {x.width, 0, 0});
    const std::size_t width = stored.shape[1], size = stored.shape[2];
    const std::size_t factor = node.attribute("strides", 1), cropped = node.attribute("pads", 0);
    if (factor == 0 || factor > size || size - factor != 2 * cropped)
        layers.file.fail("the layer " + name + " does not upsample by a whole factor");

    const std::vector<float> bias = layers.file.read(name + ".bias", {width}).values;
    std::vector<float> biases;
    for (std::size_t phase = 0; phase < factor; ++phase) biases.insert(biases.end(), bias.begin(), bias.end());
    const std::size_t taps = kernels::divide_up(size, factor);
    const auto weight = [&](std::size_t output, std::size_t input, std::size_t tap) {
        const std::size_t position = (taps - 1 - tap) * factor + output / width;
        return position < size ? scale * stored.values[(input * width + output % width) * size + position] : 0;
    };
    return layers.graph.upsample(x, {{factor * width, x.width, taps}, biases, weight}, slope, factor, cropped);
}

/// Adds a residual block's output to `sum`. Each step has one convolution, or in the large voices two.
Signal add_residual_block(const VitsLayers& layers, const std::string& name, Signal x, float slope,
                          std::vector<Signal> sum) {
    const bool has_pairs = layers.has(name + ".convs1.0");
    const std::string last = name + (has_pairs ? ".convs2." : ".convs.");
    const std::size_t steps = count_layers(layers, last);
    if (steps == 0) layers.file.fail("the layers of " + name + " are missing");
    for (std::size_t step = 0; step < steps; ++step) {
        const Signal y = has_pairs ? layers.convolve(name + ".convs1." + std::to_string(step), x, x.width, slope) : x;
        std::vector<Signal> addends{x};
        if (step + 1 == steps) addends.insert(addends.end(), sum.begin(), sum.end());
        x = layers.convolve(last + std::to_string(step), y, x.width, slope, addends);
    }
    return x;
}

}  // namespace

void add_flow(const VitsLayers& layers, Signal prior) {
    const std::size_t couplings = count_layers(layers, "flow.flows.", ".pre", 2), half = prior.width / 2;
    if (couplings % 2 || prior.width % 2) layers.file.fail("the flow has an unexpected shape");

    // The channels are reversed before each coupling layer. Here they stay, and every other layer's weights are
    // reversed.
    Signal halves[] = {prior.channels(0, half), prior.channels(half, half)};
    for (std::size_t layer = couplings; layer-- > 0;) {
        const std::string name = "flow.flows." + std::to_string(2 * layer);
        const bool is_reversed = layer % 2;
        const auto channel = [&](std::size_t c) { return is_reversed ? half - 1 - c : c; };

        StoredFilter pre = layers.filter(name + ".pre", half, 0);
        PackedFilter widen({pre.bias.size(), half}, pre.bias,
                           [&](auto output, auto input, auto) { return pre.at(output, channel(input), 0); });
        const Signal hidden =
            add_wavenet(layers, name + ".enc", layers.graph.convolve(halves[is_reversed], std::move(widen)));

        StoredFilter post = layers.filter(name + ".post", hidden.width, half);
        std::vector<float> bias;
        for (std::size_t c = 0; c < half; ++c) bias.push_back(-post.bias[channel(c)]);
        PackedFilter subtract({half, hidden.width}, bias,
                              [&](auto output, auto input, auto) { return -post.at(channel(output), input, 0); });
        halves[!is_reversed] = layers.graph.convolve(hidden, std::move(subtract), 1, {halves[!is_reversed]});
    }
    layers.graph.concatenate({halves[0], halves[1]});
}

void add_vocoder(const VitsLayers& layers, Signal latents) {
    constexpr float kSlope = 0.1f, kLastSlope = 0.01f;
    const std::size_t stages = count_layers(layers, "dec.ups.");
    const std::size_t blocks =
        count_layers(layers, "dec.resblocks.", ".convs.0") + count_layers(layers, "dec.resblocks.", ".convs1.0");
    if (stages == 0 || blocks < stages) layers.file.fail("the vocoder's layers are missing");
    const std::size_t blocks_each = blocks / stages;
    const float to_mean = 1 / static_cast<float>(blocks_each);

    StoredFilter first = layers.filter("dec.conv_pre", latents.width, 0);
    Signal x = layers.graph.convolve(latents, first.pack(), 1, layers.conditioning("dec.cond", first.bias.size()));
    for (std::size_t stage = 0; stage < stages; ++stage) {
        x = add_upsampling(layers, "dec.ups." + std::to_string(stage), x, stage ? to_mean : 1, kSlope);
        std::vector<Signal> sum;
        for (std::size_t block = stage * blocks_each; block < (stage + 1) * blocks_each; ++block)
            sum = {add_residual_block(layers, "dec.resblocks." + std::to_string(block), x, kSlope, sum)};
        x = sum[0];
    }
    StoredFilter last = layers.filter("dec.conv_post", x.width, 1);
    last.scale_weights(to_mean);
    layers.graph.convolve(x, last.pack(), kLastSlope);
}

}  // namespace vinostream
