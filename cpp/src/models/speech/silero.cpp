#include "models/speech/silero.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/json.hpp"
#include "kernels/kernels.hpp"
#include "media/fft.hpp"
#include "platform/memory.hpp"

asm(".pushsection .rodata\n"
    "vinostream_silero_file: .incbin \"" VINOSTREAM_SILERO_FILE
    "\"\n"
    "vinostream_silero_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char vinostream_silero_file[], vinostream_silero_end[];

// A chunk, with a little of the one before, gives four spectra. Four convolutions make one vector of them, which an
// LSTM reads. Values are `[time in the chunk, chunk, channel]`, so that each tap of a convolution is one product.
namespace vinostream {
namespace silero {

constexpr std::size_t kChunk = VadModel::kChunkSamples, kContext = 64;
constexpr std::size_t kFftSize = 256, kHop = 128, kSpectra = 4;
/// Of the LSTM, and the bins of a spectrum but for its last.
constexpr std::size_t kWidth = 128;
/// So many chunks go through the convolutions at once, and stay in the cache.
constexpr std::size_t kBatch = 24;

/// The network misses half of the speech that is 40 dB below the usual level. So a chunk is raised towards the first
/// amplitude by at most the second factor. The level falls by the third with each chunk, which is 8 dB a second.
constexpr float kUsualLevel = 0.1F, kMostGain = 100, kLevelDecay = 0.97F;
/// The LSTM gets used to a voice that says one word after another, until it misses half of a dictated number. So it
/// forgets whenever the probability has been above the first value and falls below the second. If it forgot in every
/// pause, five times as many noises would pass.
constexpr float kSpeech = 0.9F, kPause = 0.35F;

std::vector<float> read_tensor(const std::string& name, const std::vector<std::size_t>& shape) {
    const std::string_view file(vinostream_silero_file, vinostream_silero_end);
    std::uint64_t header_bytes = 0;
    file.copy(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes);
    const Json entry = Json::parse(file.substr(sizeof header_bytes, header_bytes), VINOSTREAM_SILERO_FILE)[name];
    std::vector<float> values(std::reduce(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()));
    const std::size_t start = sizeof header_bytes + header_bytes + entry["data_offsets"].as_list<std::size_t>().at(0);
    const std::size_t bytes = values.size() * sizeof(float);
    if (entry["shape"].as_list<std::size_t>() != shape ||
        file.copy(reinterpret_cast<char*>(values.data()), bytes, start) != bytes)
        entry.fail("is not as in Silero VAD 6");
    return values;
}

/// A matrix of whole strips and groups, packed for the kernels.
class Matrix {
public:
    /// `value` gives the weight of a row and a column.
    Matrix(std::size_t rows, std::size_t columns, const std::function<float(std::size_t, std::size_t)>& value)
        : strips_(rows * columns * sizeof(float)), matrix_{kernels::Format::F32, rows, columns, strips_.data()} {
        const kernels::Kernels& active = kernels::active();
        std::vector<float> strip(columns * kernels::kStripRows);
        for (std::size_t first = 0; first < rows; first += kernels::kStripRows) {
            for (std::size_t i = 0; i < strip.size(); ++i)
                strip[i] = value(first + i % kernels::kStripRows, i / kernels::kStripRows);
            active.pack_strip(matrix_.format, strip.data(), columns, strips_.data() + first * columns * sizeof(float));
        }
    }

    /// Adds the products of `count` inputs to `sums`.
    void accumulate(const float* inputs, std::size_t count, float* scratch, float* sums) const {
        const kernels::Kernels& active = kernels::active();
        active.multiply(matrix_, {reinterpret_cast<const std::byte*>(inputs), count, 0,
                                  matrix_.rows / kernels::kStripRows, scratch, matrix_.rows});
        active.blend(sums, 1, scratch, 1, count * matrix_.rows, sums);
    }

private:
    Memory strips_;
    kernels::Matrix matrix_;
};

/// Of three taps, padded by one, and followed by a ReLU.
struct Convolution {
    Convolution(const std::string& name, std::size_t all_inputs, std::size_t outputs, std::size_t stride)
        : inputs(std::min(all_inputs, kWidth)),
          outputs(outputs),
          stride(stride),
          bias(read_tensor(name + ".bias", {outputs})) {
        const std::vector<float> weights = read_tensor(name + ".weight", {outputs, all_inputs, 3});
        for (std::size_t tap = 0; tap < 3; ++tap) {
            const auto weight = [&](std::size_t out, std::size_t in) {
                return weights[(out * all_inputs + in) * 3 + tap];
            };
            taps.emplace_back(outputs, inputs, weight);
            for (std::size_t out = 0; all_inputs > inputs && out < outputs; ++out)
                last_bin.push_back(weight(out, inputs));
        }
    }

    std::size_t inputs, outputs, stride;
    std::vector<float> bias;
    std::vector<Matrix> taps;
    /// `[tap, output]`, in the first layer. In the product, that one input would cost a whole group more.
    std::vector<float> last_bin;
};

struct Weights {
    Weights() {
        convolutions.emplace_back("conv1", kWidth + 1, kWidth, 1);
        convolutions.emplace_back("conv2", kWidth, kWidth / 2, 2);
        convolutions.emplace_back("conv3", kWidth / 2, kWidth / 2, 2);
        convolutions.emplace_back("conv4", kWidth / 2, kWidth, 1);
        std::ranges::transform(gate_bias, read_tensor("lstm_cell.bias_hh", {4 * kWidth}), gate_bias.begin(),
                               std::plus());
    }

    static Matrix gates(const std::string& name) {
        const std::vector<float> weights = read_tensor(name, {4 * kWidth, kWidth});
        return {4 * kWidth, kWidth,
                [&](std::size_t row, std::size_t column) { return weights[row * kWidth + column]; }};
    }

    /// It begins with the window, as the row of the frequency 0.
    const std::vector<float> fourier_basis = read_tensor("stft_conv.weight", {kFftSize + 2, 1, kFftSize});
    std::vector<Convolution> convolutions;
    const Matrix of_input = gates("lstm_cell.weight_ih"), of_hidden = gates("lstm_cell.weight_hh");
    std::vector<float> gate_bias = read_tensor("lstm_cell.bias_ih", {4 * kWidth});
    const std::vector<float> head = read_tensor("final_conv.weight", {1, kWidth, 1});
    const float head_bias = read_tensor("final_conv.bias", {1}).front();
};

/// Never freed, since a reader's thread may outlive `main`.
const Weights& weights() {
    static const Weights* const loaded = new Weights;
    return *loaded;
}

class Model final : public VadModel {
public:
    std::vector<float> probabilities(std::span<const float> samples) override {
        std::vector<float> result;
        while (!samples.empty()) {
            const std::size_t chunks = std::min(samples.size() / kChunk, kBatch);
            for (std::vector<float>* buffer : {&values_, &next_, &scratch_}) buffer->resize(chunks * 4 * kWidth);
            transform(samples.first(chunks * kChunk));
            std::size_t length = kSpectra;
            for (const Convolution& layer : weights_.convolutions) length = convolve(layer, length, chunks);
            recur(chunks, result);
            samples = samples.subspan(chunks * kChunk);
        }
        return result;
    }

private:
    using Signal = std::array<float, kContext + kChunk + kContext>;

    /// The chunk at the usual level, after its context and before a mirror image of its end.
    Signal prepare(std::span<const float> chunk) {
        const float energy = std::transform_reduce(chunk.begin(), chunk.end(), chunk.begin(), 0.0F);
        level_ = std::max({std::sqrt(energy / kChunk), level_ * kLevelDecay, kUsualLevel / kMostGain});
        const float gain = std::max(kUsualLevel / level_, 1.0F);
        Signal signal;
        std::ranges::copy(context_, signal.begin());
        std::ranges::copy(chunk, signal.begin() + kContext);
        std::ranges::reverse_copy(chunk.last(kContext + 1).first(kContext), signal.end() - kContext);
        std::ranges::copy(chunk.last(kContext), context_.begin());
        for (float& sample : signal) sample *= gain;
        return signal;
    }

    void transform(std::span<const float> samples) {
        constexpr std::size_t kAtOnce = fft::kGroup / kSpectra;
        // Two frames share a lane and round each other, so both are of one chunk.
        const auto slot = [](std::size_t frame) { return frame % 2 * fft::kLanes + frame / 2; };
        const std::size_t chunks = samples.size() / kChunk;
        last_bin_.resize(kSpectra * chunks);
        for (std::size_t first = 0; first < chunks; first += kAtOnce) {
            const std::size_t count = std::min(kAtOnce, chunks - first);
            std::array<Signal, kAtOnce> signals;
            for (std::size_t i = 0; i < count; ++i) signals[i] = prepare(samples.subspan((first + i) * kChunk, kChunk));
            std::array<const float*, fft::kGroup> starts{};
            for (std::size_t i = 0; i < starts.size(); ++i)
                starts[slot(i)] = &signals[i / kSpectra % count][i % kSpectra * kHop];
            const auto power = fft::power_spectra<kFftSize>(starts, weights_.fourier_basis.data());
            for (std::size_t i = 0; i < count * kSpectra; ++i) {
                const std::size_t row = i % kSpectra * chunks + first + i / kSpectra;
                for (std::size_t bin = 0; bin < kWidth; ++bin)
                    values_[row * kWidth + bin] = std::sqrt(power[bin].of_frame(slot(i)));
                last_bin_[row] = std::sqrt(power[kWidth].of_frame(slot(i)));
            }
        }
    }

    /// Gives the new length in time.
    std::size_t convolve(const Convolution& layer, std::size_t length, std::size_t chunks) {
        const kernels::Kernels& active = kernels::active();
        const std::size_t size = chunks * layer.outputs, new_length = kernels::divide_up(length, layer.stride);
        for (std::size_t time = 0; time < new_length; ++time) {
            float* sums = &next_[time * size];
            for (std::size_t row = 0; row < chunks; ++row) std::ranges::copy(layer.bias, sums + row * layer.outputs);
            for (std::size_t tap = 0; tap < layer.taps.size(); ++tap) {
                const std::size_t from = time * layer.stride + tap - 1;
                if (from >= length) continue;
                layer.taps[tap].accumulate(&values_[from * chunks * layer.inputs], chunks, scratch_.data(), sums);
                for (std::size_t row = 0; !layer.last_bin.empty() && row < chunks; ++row)
                    active.blend(sums + row * kWidth, 1, &layer.last_bin[tap * kWidth], last_bin_[from * chunks + row],
                                 kWidth, sums + row * kWidth);
            }
        }
        active.finish({.values = next_.data(), .activation = kernels::Activation::Relu}, new_length * size,
                      values_.data());
        return new_length;
    }

    void recur(std::size_t chunks, std::vector<float>& probabilities) {
        for (std::size_t row = 0; row < chunks; ++row) std::ranges::copy(weights_.gate_bias, &next_[row * 4 * kWidth]);
        weights_.of_input.accumulate(values_.data(), chunks, scratch_.data(), next_.data());
        for (std::size_t row = 0; row < chunks; ++row) {
            float* gates = &next_[row * 4 * kWidth];
            weights_.of_hidden.accumulate(hidden_.data(), 1, scratch_.data(), gates);
            kernels::active().lstm_cell(gates, kWidth, cell_.data(), hidden_.data());
            float logit = weights_.head_bias;
            for (std::size_t i = 0; i < kWidth; ++i) logit += std::max(hidden_[i], 0.0F) * weights_.head[i];
            const float probability = probabilities.emplace_back(1 / (1 + std::exp(-logit)));
            heard_speech_ |= probability > kSpeech;
            if (probability < kPause && std::exchange(heard_speech_, false)) hidden_ = cell_ = {};
        }
    }

    const Weights& weights_ = weights();
    float level_ = 0;
    bool heard_speech_ = false;
    std::array<float, kContext> context_{};
    std::array<float, kWidth> hidden_{}, cell_{};
    std::vector<float> values_, last_bin_, next_, scratch_;
};

}  // namespace silero

std::unique_ptr<VadModel> make_silero_vad() {
    return std::make_unique<silero::Model>();
}

}  // namespace vinostream
