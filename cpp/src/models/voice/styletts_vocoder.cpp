#include <cmath>
#include <numbers>

#include "models/voice/noise.hpp"
#include "models/voice/styletts.hpp"
#include "models/voice/styletts_layers.hpp"
#include "platform/parallel.hpp"

namespace vinostream::styletts {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;
/// The short Fourier transform on either side of the network. A spectrum is its magnitudes and then its phases.
constexpr std::size_t kWindow = 20, kHop = 5, kBins = kWindow / 2 + 1, kSpectrum = 2 * kBins;
/// The samples for each value of the pitch.
constexpr std::size_t kPitchSamples = StyleTts::kFrameSamples / 2;
const std::string kGenerator = "/decoder/decoder/generator/";

template <class Visit>
void for_each_row(std::size_t threads, std::size_t rows, const Visit& visit) {
    constexpr std::size_t kRun = 512;
    parallel_for(threads, kernels::divide_up(rows, kRun), [&](std::size_t task) {
        for (std::size_t row = task * kRun; row < std::min(rows, (task + 1) * kRun); ++row) visit(row);
    });
}

/// A mix of the pitch's first harmonics, and noise (Wang et al., 2019).
class Excitation {
public:
    explicit Excitation(const Source& source)
        : mix_(source.read(kGenerator + "m_source/l_linear/MatMul", 1, {kHarmonics, 1}).values),
          bias_(source.read(kGenerator + "m_source/l_linear/Add", 0, {1}).values[0]),
          fourier_({kSpectrum, kHop, kWindow / kHop}, {}, [](std::size_t output, std::size_t input, std::size_t tap) {
              const double turn = 2 * std::numbers::pi * static_cast<double>(tap * kHop + input) / kWindow;
              const double angle = turn * static_cast<double>(output % kBins), hann = (1 - std::cos(turn)) / 2;
              const bool is_real = output % kBins % (kBins - 1) == 0;
              return static_cast<float>(hann * (output < kBins ? std::cos(angle) : is_real ? 0 : -std::sin(angle)));
          }) {}

    /// Fills a spectrum for each hop, and one more.
    void operator()(std::size_t threads, std::span<const float> pitch, std::optional<std::uint64_t> seed,
                    const View& spectra) const {
        const std::size_t count = pitch.size() * kPitchSamples, margin = kWindow / 2;
        Frames padded((count + kWindow) / kHop, kHop);
        float* samples = padded.data + margin;
        fill(threads, pitch, seed, samples);
        for (std::size_t i = 1; i <= margin; ++i)
            *(samples - i) = samples[i], samples[count - 1 + i] = samples[count - 1 - i];
        fourier_.apply(threads, padded, 0, {}, {}, spectra);
        for_each_row(threads, spectra.rows, [&](std::size_t row) {
            for (float* bin = spectra[row]; bin < spectra[row] + kBins; ++bin) {
                const float real = bin[0], imaginary = bin[kBins];
                bin[0] = std::sqrt(real * real + imaginary * imaginary);
                // A real bin that is negative has +pi, as in training. One that is empty has a phase only by rounding.
                bin[kBins] = bin[0] > kEmpty ? std::atan2(imaginary + 0.f, real) : 0;
            }
        });
    }

private:
    static constexpr std::size_t kHarmonics = 9;
    static constexpr float kEmpty = 1e-6f;

    void fill(std::size_t threads, std::span<const float> pitch, std::optional<std::uint64_t> seed, float* out) const {
        constexpr float kLowestPitch = 10, kAmplitude = 0.1f, kVoicedNoise = 0.003f, kUnvoicedNoise = kAmplitude / 3;
        // In the middle of each value's samples. They are rounded as in training, which a long utterance can hear.
        Frames phases(pitch.size(), kHarmonics);
        float length = 0;
        for (std::size_t k = 0; k < kHarmonics; ++k) {
            length = std::hypot(length, mix_[k]);
            float turns = 0;
            for (std::size_t i = 0; i < pitch.size(); ++i) {
                const float step = pitch[i] * static_cast<float>(k + 1) / StyleTts::kSampleRate;
                turns += step - std::floor(step);
                phases[i][k] = turns * 2 * kPi * kPitchSamples;
            }
        }
        parallel_for(threads, pitch.size(), [&](std::size_t i) {
            const bool is_voiced = pitch[i] > kLowestPitch;
            const std::vector<float> noise =
                seed ? draw_noise(NoiseFor::excitation, mix(*seed, i), kPitchSamples) : std::vector<float>();
            for (std::size_t j = 0; j < kPitchSamples; ++j) {
                const float place = (static_cast<float>(i * kPitchSamples + j) + 0.5f) / kPitchSamples - 0.5f;
                const auto left = static_cast<std::size_t>(std::max(place, 0.f));
                const float *from = phases[left], *to = phases[std::min(left + 1, pitch.size() - 1)];
                const float share = std::max(place, 0.f) - static_cast<float>(left);
                float sum = seed ? noise[j] * length * (is_voiced ? kVoicedNoise : kUnvoicedNoise) : 0;
                for (std::size_t k = 0; is_voiced && k < kHarmonics; ++k)
                    sum += mix_[k] * kAmplitude * std::sin(from[k] * (1 - share) + to[k] * share);
                out[i * kPitchSamples + j] = sum + bias_;
            }
            kernels::active().gated_tanh(out + i * kPitchSamples, nullptr, kPitchSamples, out + i * kPitchSamples);
        });
    }

    std::vector<float> mix_;
    float bias_;
    PackedFilter fourier_;
};

/// Three residual pairs of convolutions, each of them after AdaIN and Snake (Liu et al., 2020).
class SnakeBlock {
public:
    SnakeBlock(const Source& source, const std::string& name, std::size_t channels) {
        for (const std::string pair : {"0", "1", "2"}) {
            for (const std::string half : {"1.", "2."}) {
                Layer& layer = layers_.emplace_back(
                    AdaIn(source, kGenerator + name + "/adain" + half + pair, channels),
                    Convolution(source, kGenerator + name + "/convs" + half + pair, channels, channels));
                const std::string alphas = "decoder.decoder.generator." + name + ".alpha" + half + pair;
                for (const float alpha : source.file.read(alphas, {1, channels, 1}).values) {
                    layer.frequency.push_back(alpha / kPi);
                    layer.amplitude.push_back(1 / alpha);
                }
            }
        }
    }

    /// `out` gets the result plus `addend`, which may be `out` itself, and `moments` become those of `out`.
    void operator()(std::size_t threads, View x, Moments& moments, const float* style, const View* addend,
                    const View& out, const View (&spare)[2]) const {
        for (std::size_t i = 0; i < layers_.size(); ++i) {
            const Layer& layer = layers_[i];
            const AdaIn::Line line = layer.norm(style, moments);
            const kernels::Preactivation snake{1, line.scale.data(), line.shift.data(), layer.frequency.data(),
                                               layer.amplitude.data()};
            if (i % 2 == 0)
                layer.filter(threads, x, snake, {}, spare[0], &moments);
            else if (i + 1 < layers_.size())
                layer.filter(threads, spare[0], snake, {std::exchange(x, spare[1])}, spare[1], &moments);
            else if (addend)
                layer.filter(threads, spare[0], snake, {x, *addend}, out, &moments);
            else
                layer.filter(threads, spare[0], snake, {x}, out, &moments);
        }
    }

private:
    struct Layer {
        Layer(AdaIn norm, Convolution filter) : norm(std::move(norm)), filter(std::move(filter)) {}

        AdaIn norm;
        Convolution filter;
        std::vector<float> frequency, amplitude;
    };

    std::vector<Layer> layers_;
};

/// A transposed convolution in polyphase form: a row of the result is `factor` rows of the signal.
PackedFilter read_transposed(const Source& source, const std::string& node, std::size_t outputs, std::size_t inputs,
                             std::size_t factor, std::size_t taps, float gain) {
    const std::vector<float> weights = source.read(node, 1, {inputs, outputs, taps * factor}).values;
    std::vector<float> bias;
    for (std::size_t i = 0; i < factor && source.file.node(node, 2).inputs.size() > 2; ++i)
        std::ranges::copy(source.read(node, 2, {outputs}).values, std::back_inserter(bias));
    const auto weight = [&](std::size_t output, std::size_t input, std::size_t tap) {
        return weights[((input * outputs + output % outputs) * taps + taps - 1 - tap) * factor + output / outputs] *
               gain;
    };
    return {{factor * outputs, inputs, taps}, std::move(bias), weight, source.is_quantized, source.threads};
}

/// A strided convolution as a plain one, over `stride` spectra side by side.
PackedFilter read_strided(const Source& source, const std::string& node, std::size_t outputs, std::size_t stride) {
    const std::size_t taps = stride == 1 ? 1 : 2;
    const std::vector<float> weights = source.read(node, 1, {outputs, kSpectrum, taps * stride}).values;
    const auto weight = [&](std::size_t output, std::size_t input, std::size_t tap) {
        return weights[((output * kSpectrum + input % kSpectrum) * taps + tap) * stride + input / kSpectrum];
    };
    return {{outputs, stride * kSpectrum, taps}, source.read(node, 2, {outputs}).values, weight};
}

/// Upsamples, adds the excitation, and sums three blocks. Whatever comes next takes their mean.
struct Stage {
    static constexpr std::size_t kBlocks = 3;

    Stage(const Source& source, std::size_t index, std::size_t channels, std::size_t factor, std::size_t stride)
        : channels(channels),
          factor(factor),
          upsample(read_transposed(source, kGenerator + "ups." + std::to_string(index) + "/ConvTranspose", channels,
                                   2 * channels, factor, 2, index ? 1.f / kBlocks : 1)),
          inject(read_strided(source, kGenerator + "noise_convs." + std::to_string(index) + "/Conv", channels, stride)),
          refine(source, "noise_res." + std::to_string(index), channels) {
        for (std::size_t i = 0; i < kBlocks; ++i)
            blocks.emplace_back(source, "resblocks." + std::to_string(kBlocks * index + i), channels);
    }

    /// Works in four buffers, of which `x` may be the last. The result is in that too.
    View operator()(std::size_t threads, const View& x, const View& spectra, std::size_t rows, const float* style,
                    kernels::Strided<float> buffers) const {
        upsample.apply(threads, x, 1, {0.1f}, {}, View{buffers[0], x.rows + 1, factor * channels});
        const std::size_t reflected = rows - x.rows * factor;
        const View signal{buffers[0] + (factor / 2 - reflected) * channels, rows, channels};
        if (reflected) std::copy_n(signal[2], channels, signal[0]);

        const View spare[] = {{buffers[1], rows, channels}, {buffers[2], rows, channels}};
        const View sum{buffers[3], rows, channels};
        Moments moments;
        inject.apply(threads, spectra, 0, {}, {}, spare[1], &moments);
        refine(threads, spare[1], moments, style, &signal, signal, spare);
        for (std::size_t i = 0; i < kBlocks; ++i) {
            Moments own = moments;
            blocks[i](threads, signal, own, style, i ? &sum : nullptr, sum, spare);
        }
        return sum;
    }

    std::size_t channels, factor;
    PackedFilter upsample, inject;
    SnakeBlock refine;
    std::vector<SnakeBlock> blocks;
};

class IStftNet final : public Vocoder {
public:
    explicit IStftNet(const Source& source)
        : threads_(source.threads),
          excitation_(source),
          coarse_(source, 0, 256, 10, 6),
          fine_(source, 1, 128, 6, 1),
          to_spectra_(source.exact(), kGenerator + "conv_post", kSpectrum, fine_.channels),
          to_samples_(read_transposed(source.exact(), kGenerator + "istft/stft/ConvTranspose", 1, kSpectrum, kHop,
                                      kWindow / kHop, static_cast<float>(kWindow) / kHop)),
          thirds_(fine_.channels, 1.f / Stage::kBlocks),
          zeros_(fine_.channels) {}

    std::vector<float> operator()(const View& x, std::span<const float> pitch, const float* style,
                                  std::optional<std::uint64_t> seed) const override {
        const std::size_t coarse_rows = x.rows * coarse_.factor, hops = coarse_rows * fine_.factor;
        // The first stage reads the spectra in sixes, with half as many zeros before them.
        const Frames padded(hops + fine_.factor, kSpectrum);
        const View spectra{padded[fine_.factor / 2], hops + 1, kSpectrum};
        const View in_sixes{padded.data, coarse_rows + 1, fine_.factor * kSpectrum};
        excitation_(threads_, pitch, seed, spectra);

        const std::size_t floats = (hops + fine_.factor) * fine_.channels;
        const Memory memory(4 * floats * sizeof(float), Memory::Pages::Huge);
        const kernels::Strided<float> buffers{memory.data<float>(), floats};
        const View middle = coarse_(threads_, x, in_sixes, coarse_rows, style, buffers);
        const View last = fine_(threads_, middle, spectra, hops + 1, style, buffers);

        to_spectra_(threads_, last, {0.01f, thirds_.data(), zeros_.data()}, {}, spectra);
        for_each_row(threads_, spectra.rows, [&](std::size_t row) {
            for (float* bin = spectra[row]; bin < spectra[row] + kBins; ++bin) {
                const float magnitude = std::exp(bin[0]), phase = std::sin(bin[kBins]);
                bin[0] = magnitude * std::cos(phase);
                bin[kBins] = magnitude * std::sin(phase);
            }
        });
        Frames samples(hops, kHop);
        to_samples_.apply(threads_, spectra, 1, {}, {}, samples);  // the first half of a window is cropped
        return std::move(samples.values);
    }

private:
    std::size_t threads_;
    Excitation excitation_;
    Stage coarse_, fine_;
    Convolution to_spectra_;
    PackedFilter to_samples_;
    std::vector<float> thirds_, zeros_;
};

}  // namespace

std::unique_ptr<Vocoder> make_vocoder(const Source& source) {
    return std::make_unique<IStftNet>(source);
}

}  // namespace vinostream::styletts
