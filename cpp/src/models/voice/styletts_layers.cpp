#include "models/voice/styletts_layers.hpp"

#include <cmath>
#include <numbers>

#include "platform/parallel.hpp"

namespace vinostream::styletts {
namespace {

constexpr float kBlockSlope = 0.2f, kBlockGain = 1 / std::numbers::sqrt2_v<float>;

kernels::Matrix pack_into(Memory& memory, const float* weights, kernels::Matrix matrix, bool transposed) {
    memory = Memory(packed_bytes(matrix));
    pack_matrix(matrix, weights, transposed ? 1 : matrix.columns, transposed ? matrix.rows : 1, memory.data());
    matrix.strips = memory.data();
    return matrix;
}

/// ONNX has an LSTM's gates as input, output, forget and candidate, and our kernel has the output last.
std::vector<float> in_kernel_order(const float* gates, std::size_t size) {
    std::vector<float> ordered(gates, gates + 4 * size);
    std::rotate(&ordered[size], &ordered[2 * size], ordered.data() + ordered.size());
    return ordered;
}

PackedFilter read_filter(const Source& source, const std::string& name, std::size_t outputs, std::size_t inputs,
                         float gain) {
    const OnnxFile::Node& node = source.file.node(name, 2);
    const OnnxFile::Array weights = source.read(name, 1, {outputs, inputs, 0});
    std::vector<float> bias = node.inputs.size() > 2 ? source.read(name, 2, {outputs}).values : std::vector<float>();
    for (float& value : bias) value *= gain;
    const std::size_t taps = weights.shape[2], dilation = node.attribute("dilations", 1);
    if (taps % 2 == 0 || dilation < 1 || dilation > 64) source.file.fail("the node " + name + " is not Kokoro's");
    const auto weight = [&](std::size_t output, std::size_t input, std::size_t tap) {
        return weights.values[(output * inputs + input) * taps + tap] * gain;
    };
    return {{outputs, inputs, taps, dilation}, std::move(bias), weight, source.is_quantized, source.threads};
}

}  // namespace

Affine::Affine(const float* weights, std::size_t outputs, std::size_t inputs, bool transposed, std::vector<float> bias,
               Activation activation)
    : layer_({}, {pack_into(packed_, weights, {kernels::Format::F32, outputs, inputs}, transposed), std::move(bias)},
             activation, {}) {}

Affine Affine::matmul(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs,
                      Activation activation) {
    const std::vector<float> weights = source.read(scope + "/MatMul", 1, {inputs, outputs}).values;
    return {weights.data(), outputs, inputs, true, source.read(scope + "/Add", 0, {outputs}).values, activation};
}

Affine Affine::gemm(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs) {
    const std::vector<float> weights = source.read(scope + "/Gemm", 1, {outputs, inputs}).values;
    return {weights.data(), outputs, inputs, false, source.read(scope + "/Gemm", 2, {outputs}).values};
}

Frames Affine::operator()(std::size_t threads, const View& x, const float* residual) const {
    Frames y(x.rows, layer_.outputs());
    layer_.run(threads, x.rows, x.data, residual, y.data);
    return y;
}

std::vector<float> Affine::operator()(const float* row) const {
    std::vector<float> y(layer_.outputs());
    layer_.run(1, 1, row, nullptr, y.data());
    return y;
}

Norm read_layer_norm(const Source& source, const std::string& scope, std::size_t width, float epsilon) {
    const std::string node = scope + "/LayerNormalization";
    return {source.read(node, 1, {width}).values, source.read(node, 2, {width}).values, epsilon, true};
}

void normalize_rows(const Norm& norm, const View& x) {
    for (std::size_t row = 0; row < x.rows; ++row) norm.apply(x[row], x[row]);
}

BiLstm::BiLstm(const Source& source, const std::string& scope, std::size_t inputs) {
    constexpr std::size_t kGates = 4 * kCells;
    const std::vector<float> of_input = source.read(scope + "/LSTM", 1, {2, kGates, inputs}).values;
    const std::vector<float> of_state = source.read(scope + "/LSTM", 2, {2, kGates, kCells}).values;
    const std::vector<float> biases = source.read(scope + "/LSTM", 3, {2, 2 * kGates}).values;
    for (std::size_t way = 0; way < 2; ++way) {
        from_input_.emplace_back(in_kernel_order(&of_input[way * kGates * inputs], kCells * inputs).data(), kGates,
                                 inputs, false, in_kernel_order(&biases[2 * way * kGates], kCells));
        from_state_.emplace_back(in_kernel_order(&of_state[way * kGates * kCells], kCells * kCells).data(), kGates,
                                 kCells, false, in_kernel_order(&biases[(2 * way + 1) * kGates], kCells));
    }
}

Frames BiLstm::operator()(std::size_t threads, const View& x) const {
    const Frames driven[] = {from_input_[0](threads, x), from_input_[1](threads, x)};
    Frames y(x.rows, 2 * kCells);
    parallel_for(threads, 2, [&](std::size_t way) {
        float gates[4 * kCells], cell[kCells] = {};
        const float* state = cell;  // zeros, until the first step has read it
        for (std::size_t step = 0; step < x.rows; ++step) {
            const std::size_t row = way ? x.rows - 1 - step : step;
            from_state_[way].layer().run(1, 1, state, driven[way][row], gates);
            kernels::active().lstm_cell(gates, kCells, cell, y[row] + way * kCells);
            state = y[row] + way * kCells;
        }
    });
    return y;
}

Convolution::Convolution(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs,
                         float gain)
    : filter_(read_filter(source, scope + "/Conv", outputs, inputs, gain)) {}

AdaIn::Line AdaIn::operator()(const float* style, const Moments& moments) const {
    const std::vector<float> wanted = from_style_(style);
    const std::size_t channels = wanted.size() / 2;
    Line line{std::vector<float>(channels), std::vector<float>(channels)};
    for (std::size_t c = 0; c < channels; ++c) {
        line.scale[c] = (1 + wanted[c]) / std::sqrt(moments.variances[c] + 1e-5f);
        line.shift[c] = wanted[channels + c] - moments.means[c] * line.scale[c];
    }
    return line;
}

AdaInBlock::AdaInBlock(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs,
                       bool upsamples)
    : outputs_(outputs),
      inputs_(inputs),
      first_norm_(source, scope + "/norm1", inputs),
      second_norm_(source, scope + "/norm2", outputs),
      first_(source, scope + "/conv1", outputs, inputs),
      second_(source, scope + "/conv2", outputs, outputs, kBlockGain) {
    if (outputs != inputs) shortcut_.emplace(source, scope + "/conv1x1", outputs, inputs, kBlockGain);
    if (!upsamples) return;
    pool_ = source.read(scope + "/pool/ConvTranspose", 1, {inputs, 1, 3}).values;
    pool_bias_ = source.read(scope + "/pool/ConvTranspose", 2, {inputs}).values;
}

Frames AdaInBlock::operator()(std::size_t threads, const View& x, const float* style, std::size_t spare) const {
    const std::size_t factor = pool_.empty() ? 1 : 2, rows = x.rows * factor;
    Frames hidden(rows, outputs_), skipped(rows, outputs_), y(rows, outputs_ + spare);
    Moments moments = Moments::of(x, inputs_);
    AdaIn::Line line = first_norm_(style, moments);
    if (factor == 1)
        first_(threads, x, {kBlockSlope, line.scale.data(), line.shift.data()}, {}, hidden, &moments);
    else
        first_(threads, upsampled(x, line), {}, {}, hidden, &moments);

    const View sparse{skipped.data, x.rows, factor * outputs_};
    if (shortcut_) (*shortcut_)(threads, x, {}, {}, sparse);
    for (std::size_t row = 0; row < x.rows; ++row) {
        if (!shortcut_) kernels::active().blend(x[row], kBlockGain, x[row], 0, outputs_, sparse[row]);
        if (factor == 2) std::copy_n(sparse[row], outputs_, sparse[row] + outputs_);
    }
    line = second_norm_(style, moments);
    second_(threads, hidden, {kBlockSlope, line.scale.data(), line.shift.data()}, {skipped}, y);
    return y;
}

Frames AdaInBlock::upsampled(const View& x, const AdaIn::Line& line) const {
    Frames y(2 * x.rows, inputs_);
    for (std::size_t row = 0; row < x.rows; ++row) {
        for (std::size_t c = 0; c < inputs_; ++c) {
            const float normal = x[row][c] * line.scale[c] + line.shift[c];
            const float value = std::max(normal, normal * kBlockSlope);
            if (row > 0) y[2 * row - 1][c] += value * pool_[3 * c];
            y[2 * row][c] = value * pool_[3 * c + 1] + pool_bias_[c];
            y[2 * row + 1][c] = value * pool_[3 * c + 2] + pool_bias_[c];
        }
    }
    return y;
}

}  // namespace vinostream::styletts
