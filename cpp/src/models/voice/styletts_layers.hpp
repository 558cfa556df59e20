#pragma once

#include <optional>

#include "graph/conv1d.hpp"
#include "graph/fused_linear.hpp"
#include "weights/onnx.hpp"

// The layers of StyleTTS 2. Each finds its weights through the name of the node that applies them, since the exporter
// keeps no name for a weight that it has folded or transposed.
namespace vinostream::styletts {

/// Half of a speaker's style.
constexpr std::size_t kHalfStyle = 128;

struct Source {
    OnnxFile& file;
    std::size_t threads;
    bool is_quantized = false;

    /// An input of a node.
    OnnxFile::Array read(const std::string& node, std::size_t input, const std::vector<std::size_t>& shape) const {
        return file.read(file.node(node, input + 1).inputs[input], shape);
    }
    Source exact() const { return {file, threads}; }
};

/// Rows of channels that lie elsewhere.
struct View {
    float* data;
    std::size_t rows, stride;

    float* operator[](std::size_t row) const { return data + row * stride; }
    operator Window<float>() const { return {data, stride, {0, static_cast<std::ptrdiff_t>(rows)}}; }
    operator Window<const float>() const { return {data, stride, {0, static_cast<std::ptrdiff_t>(rows)}}; }
};

/// The same with memory of its own, which starts as zeros.
struct Frames : View {
    Frames(std::size_t rows, std::size_t width) : View{nullptr, rows, width}, values(rows * width) {
        data = values.data();
    }
    Frames(Frames&&) = default;
    Frames& operator=(Frames&&) = default;

    std::vector<float> values;
};

/// A linear layer in f32.
class Affine {
public:
    /// The weights are `[outputs, inputs]`, or the other way round if they are `transposed`.
    Affine(const float* weights, std::size_t outputs, std::size_t inputs, bool transposed, std::vector<float> bias,
           Activation activation = Activation::None);
    /// From the nodes MatMul and Add in this scope.
    static Affine matmul(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs,
                         Activation activation = Activation::None);
    static Affine gemm(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs);

    /// The rows of `x` and `residual` have no gaps between them.
    Frames operator()(std::size_t threads, const View& x, const float* residual = nullptr) const;
    std::vector<float> operator()(const float* row) const;
    const FusedLinear& layer() const { return layer_; }

private:
    Memory packed_;
    FusedLinear layer_;
};

Norm read_layer_norm(const Source& source, const std::string& scope, std::size_t width, float epsilon);
void normalize_rows(const Norm& norm, const View& x);

/// A bidirectional LSTM with 256 cells each way.
class BiLstm {
public:
    static constexpr std::size_t kCells = 256;

    BiLstm(const Source& source, const std::string& scope, std::size_t inputs);

    Frames operator()(std::size_t threads, const View& x) const;

private:
    std::vector<Affine> from_input_, from_state_;
};

/// A convolution that keeps a signal's length. All of it is multiplied by `gain`.
class Convolution {
public:
    Convolution(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs,
                float gain = 1);

    void operator()(std::size_t threads, const View& x, const kernels::Preactivation& preactivation,
                    std::initializer_list<Window<const float>> addends, const View& out,
                    Moments* moments = nullptr) const {
        filter_.apply(threads, x, filter_.span() / 2, preactivation, addends, out, moments);
    }

private:
    PackedFilter filter_;
};

/// Adaptive instance normalisation: the style gives each channel its mean and its spread over the utterance.
class AdaIn {
public:
    struct Line {
        std::vector<float> scale, shift;
    };

    AdaIn(const Source& source, const std::string& scope, std::size_t channels)
        : from_style_(Affine::gemm(source, scope + "/fc", 2 * channels, kHalfStyle)) {}

    Line operator()(const float* style, const Moments& moments) const;

private:
    Affine from_style_;
};

/// Two convolutions, each after AdaIN and a leaky ReLU, and a shortcut. It may double the rows.
class AdaInBlock {
public:
    AdaInBlock(const Source& source, const std::string& scope, std::size_t outputs, std::size_t inputs,
               bool upsamples = false);

    /// The result has room for `spare` more channels.
    Frames operator()(std::size_t threads, const View& x, const float* style, std::size_t spare = 0) const;

private:
    Frames upsampled(const View& x, const AdaIn::Line& line) const;

    std::size_t outputs_, inputs_;
    AdaIn first_norm_, second_norm_;
    Convolution first_, second_;
    std::optional<Convolution> shortcut_;
    /// A transposed convolution of each channel by itself, `[inputs, 3]`.
    std::vector<float> pool_, pool_bias_;
};

/// iSTFTNet (Kaneko et al., 2022), excited by the harmonics of the pitch.
class Vocoder {
public:
    virtual ~Vocoder() = default;

    /// `x` has 512 channels. It and `pitch` have two rows a frame. Without a seed the excitation has no noise.
    virtual std::vector<float> operator()(const View& x, std::span<const float> pitch, const float* style,
                                          std::optional<std::uint64_t> seed) const = 0;
};

std::unique_ptr<Vocoder> make_vocoder(const Source& source);

}  // namespace vinostream::styletts
