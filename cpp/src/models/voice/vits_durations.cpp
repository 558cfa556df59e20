#include <algorithm>
#include <array>
#include <cmath>

#include "models/voice/vits_layers.hpp"

// The stochastic duration predictor: a flow from two channels of noise, run in reverse.
namespace vinostream {
namespace {

constexpr std::size_t kSplineBins = 10;
constexpr double kSplineBound = 5, kSplineFloor = 1e-3;

/// The edges of bins whose shares of the interval are the softmax of `logits`.
std::array<double, kSplineBins + 1> spline_edges(const float* logits, double scale) {
    const double most = *std::max_element(logits, logits + kSplineBins);
    std::array<double, kSplineBins + 1> edges{};
    for (std::size_t bin = 0; bin < kSplineBins; ++bin)
        edges[bin + 1] = edges[bin] + std::exp((logits[bin] - most) * scale);
    const double share = (1 - kSplineFloor * kSplineBins) / edges.back();
    for (std::size_t bin = 0; bin <= kSplineBins; ++bin)
        edges[bin] = kSplineBound * (2 * (edges[bin] * share + kSplineFloor * static_cast<double>(bin)) - 1);
    return edges;
}

/// Inverts a rational-quadratic spline with linear tails (Durkan et al., 2019). It has its bins' widths and heights,
/// and its slopes at the inner edges.
double invert_spline(double y, const float* spline, double scale) {
    if (!(std::abs(y) < kSplineBound)) return y;
    const auto xs = spline_edges(spline, scale), ys = spline_edges(spline + kSplineBins, scale);
    const std::size_t bin = std::upper_bound(ys.begin() + 1, ys.end() - 1, y) - ys.begin() - 1;
    const auto slope_at = [&](std::size_t edge) {
        return edge % kSplineBins ? kSplineFloor + std::log1p(std::exp(double{spline[2 * kSplineBins + edge - 1]})) : 1;
    };
    const double width = xs[bin + 1] - xs[bin], height = ys[bin + 1] - ys[bin], mean_slope = height / width;
    const double rise = y - ys[bin], bend = rise * (slope_at(bin) + slope_at(bin + 1) - 2 * mean_slope);
    const double a = bend + height * (mean_slope - slope_at(bin)), b = height * slope_at(bin) - bend,
                 c = -mean_slope * rise;
    return xs[bin] + width * 2 * c / (-b - std::sqrt(std::max(b * b - 4 * a * c, 0.)));
}

void norm_and_gelu(const StoredNorm& norm, const float* row, const float* residual, float* out) {
    norm(row, out);
    kernels::active().finish({.values = out, .activation = kernels::Activation::Gelu, .residual = residual},
                             norm.gamma.size(), out);
}

/// Dilated, depthwise separable convolutions, each with a residual connection.
Signal add_separable_stack(const VitsLayers& layers, const std::string& prefix, Signal x) {
    for (std::size_t layer = 0;; ++layer) {
        const auto name = [&](const char* part) { return prefix + part + std::to_string(layer); };
        if (!layers.has(name(".convs_sep."))) return x;
        const StoredFilter filter = layers.filter(name(".convs_sep."), 1, x.width);
        const std::size_t taps = filter.weights.shape[2];
        const auto reach = static_cast<std::ptrdiff_t>(taps / 2 * filter.dilation);
        const auto depthwise = [=, norm = layers.norm(name(".norms_1."), x.width)](auto in, auto time, float* out) {
            std::ranges::copy(filter.bias, out);
            for (std::size_t tap = 0; tap < taps; ++tap) {
                const std::ptrdiff_t source = time - reach + static_cast<std::ptrdiff_t>(tap * filter.dilation);
                if (source < in[0].times.begin || source >= in[0].times.end) continue;
                const float *row = in[0][source], *weights = &filter.weights.values[tap];
                for (std::size_t c = 0; c < x.width; ++c) out[c] += row[c] * weights[c * taps];
            }
            norm_and_gelu(norm, out, nullptr, out);
        };
        const Signal mixed = layers.convolve(name(".convs_1x1."),
                                             layers.graph.map("depthwise", {x}, x.width, reach, depthwise), x.width);
        x = layers.graph.map("norm", {mixed, x}, x.width, 0,
                             [norm = layers.norm(name(".norms_2."), x.width)](auto in, auto time, float* out) {
                                 norm_and_gelu(norm, in[0][time], in[1][time], out);
                             });
    }
}

/// The first element of `exp(-logs)`, of which an exporter may have folded either step into the tensor.
float folded_scale(OnnxFile& file, std::string_view value, int steps = 2) {
    if (file.has(value) || steps == 0) return file.read(value, {2, 1}).values[0];
    const OnnxFile::Node* node = file.producer(value);
    if (!node || (node->type != "Exp" && node->type != "Neg")) file.fail("the layer dp.flows.0 is not affine");
    const float operand = folded_scale(file, node->inputs.at(0), steps - 1);
    return node->type == "Exp" ? std::exp(operand) : -operand;
}

}  // namespace

Signal add_duration_predictor(const VitsLayers& layers, Signal text, Signal noise) {
    const Signal projected = layers.convolve("dp.pre", text, text.width, 1, layers.conditioning("dp.cond", text.width));
    const Signal context = layers.convolve("dp.proj", add_separable_stack(layers, "dp.convs", projected), text.width);

    // Each coupling layer changes one channel by a spline that depends on the other, and then the two change places.
    Signal changing = noise.channels(0, 1), fixed = noise.channels(1, 1);
    for (const std::string name : {"dp.flows.7", "dp.flows.5", "dp.flows.3"}) {
        const Signal x = layers.convolve(name + ".pre", fixed, text.width, 1, {context});
        const Signal spline =
            layers.convolve(name + ".proj", add_separable_stack(layers, name + ".convs", x), 3 * kSplineBins - 1);
        const auto invert = [scale = 1 / std::sqrt(text.width)](auto in, auto time, float* out) {
            *out = static_cast<float>(invert_spline(*in[1][time], in[0][time], scale));
        };
        changing = std::exchange(fixed, layers.graph.map("spline", {spline, changing}, 1, 0, invert));
    }

    OnnxFile& file = layers.file;
    const OnnxFile::Node* shifted = file.consumer("dp.flows.0.m", "Sub");
    const OnnxFile::Node* scaled = shifted ? file.consumer(shifted->outputs[0], "Mul") : nullptr;
    if (!scaled) file.fail("the layer dp.flows.0 is missing");
    const float mean = file.read("dp.flows.0.m", {2, 1}).values[0], scale = folded_scale(file, scaled->inputs.back());
    return layers.graph.map("affine", {fixed}, 1, 0,
                            [=](auto in, auto time, float* out) { *out = (*in[0][time] - mean) * scale; });
}

}  // namespace vinostream
