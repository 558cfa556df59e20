#include "models/voice/styletts.hpp"

#include <cmath>
#include <numeric>

#include "graph/full_attention.hpp"
#include "models/voice/styletts_layers.hpp"

namespace vinostream::styletts {
namespace {

constexpr std::size_t kWidth = 512;

Frames look_up(const OnnxFile::Array& table, std::span<const std::int64_t> ids) {
    Frames rows(ids.size(), table.shape[1]);
    for (std::size_t i = 0; i < ids.size(); ++i) std::copy_n(&table.values[ids[i] * rows.stride], rows.stride, rows[i]);
    return rows;
}

Frames with_style(const View& x, const float* style) {
    Frames joined(x.rows, x.stride + kHalfStyle);
    for (std::size_t row = 0; row < x.rows; ++row)
        std::copy_n(style, kHalfStyle, std::copy_n(x[row], x.stride, joined[row]));
    return joined;
}

/// A row for each frame, with room for `spare` more channels.
Frames stretched(const View& x, const std::vector<std::size_t>& durations, std::size_t spare = 0) {
    Frames frames(std::reduce(durations.begin(), durations.end()), x.stride + spare);
    for (std::size_t i = 0, frame = 0; i < x.rows; ++i)
        for (std::size_t left = durations[i]; left > 0; --left) std::copy_n(x[i], x.stride, frames[frame++]);
    return frames;
}

/// One layer, twelve times over.
class Albert {
public:
    explicit Albert(const Source& source)
        : symbols_(source.read(kEmbeddings + "word_embeddings/Gather", 0, {0, kEmbedded})),
          places_(source.read(kEmbeddings + "position_embeddings/Gather", 0, {StyleTts::kMaxIds, kEmbedded})),
          types_(source.read(kEmbeddings + "token_type_embeddings/Gather", 0, {0, kEmbedded})),
          embedding_norm_(read_layer_norm(source, kEmbeddings + "LayerNorm", kEmbedded, kEpsilon)),
          attention_norm_(read_layer_norm(source, kLayer + "attention/LayerNorm", kHidden, kEpsilon)),
          layer_norm_(read_layer_norm(source, kLayer + "full_layer_layer_norm", kHidden, kEpsilon)),
          widen_(Affine::matmul(source, "/encoder/bert/encoder/embedding_hidden_mapping_in", kHidden, kEmbedded)),
          qkv_(read_qkv(source)),
          merge_(Affine::matmul(source, kLayer + "attention/dense", kHidden, kHidden)),
          up_(Affine::matmul(source, kLayer + "ffn", kInner, kHidden, Activation::GeluTanh)),
          down_(Affine::matmul(source, kLayer + "ffn_output", kHidden, kInner)),
          narrow_(Affine::matmul(source, "/encoder/bert_encoder", kWidth, kHidden)) {}

    std::size_t symbols() const { return symbols_.shape[0]; }

    Frames operator()(std::size_t threads, std::span<const std::int64_t> ids) const {
        Frames x = look_up(symbols_, ids), attended(ids.size(), kHidden);
        for (std::size_t i = 0; i < x.values.size(); ++i)
            x.values[i] = x.values[i] + types_.values[i % kEmbedded] + places_.values[i];
        normalize_rows(embedding_norm_, x);
        x = widen_(threads, x);
        const FullAttention attention(true, {kHidden / kHeads, ids.size()});
        for (std::size_t layer = 0; layer < kLayers; ++layer) {
            attend_to_all(threads, attention, kHeads, qkv_(threads, x).data, attended.data);
            x = merge_(threads, attended, x.data);
            normalize_rows(attention_norm_, x);
            x = down_(threads, up_(threads, x), x.data);
            normalize_rows(layer_norm_, x);
        }
        return narrow_(threads, x);
    }

private:
    static constexpr std::size_t kEmbedded = 128, kHidden = 768, kInner = 2048, kHeads = 12, kLayers = 12;
    static constexpr float kEpsilon = 1e-12f;
    static inline const std::string kEmbeddings = "/encoder/bert/embeddings/",
                                    kLayer = "/encoder/bert/encoder/albert_layer_groups.0/albert_layers.0/";

    static Affine read_qkv(const Source& source) {
        std::vector<float> weights(kHidden * 3 * kHidden), bias;
        for (const char* name : {"attention/query", "attention/key", "attention/value"}) {
            const std::vector<float> part = source.read(kLayer + name + "/MatMul", 1, {kHidden, kHidden}).values;
            for (std::size_t input = 0; input < kHidden; ++input)
                std::copy_n(&part[input * kHidden], kHidden, &weights[input * 3 * kHidden + bias.size()]);
            std::ranges::copy(source.read(kLayer + name + "/Add", 0, {kHidden}).values, std::back_inserter(bias));
        }
        return {weights.data(), 3 * kHidden, kHidden, true, std::move(bias)};
    }

    OnnxFile::Array symbols_, places_, types_;
    Norm embedding_norm_, attention_norm_, layer_norm_;
    Affine widen_, qkv_, merge_, up_, down_, narrow_;
};

/// The pitch or the loudness, twice a frame.
class Contour {
public:
    Contour(const Source& source, const std::string& name)
        : blocks_{{source, name + ".0", kWidth, kWidth},
                  {source, name + ".1", kWidth / 2, kWidth, true},
                  {source, name + ".2", kWidth / 2, kWidth / 2}},
          projection_(source, name + "_proj", 1, kWidth / 2) {}

    std::vector<float> operator()(std::size_t threads, const View& x, const float* style) const {
        const Frames hidden = blocks_[2](threads, blocks_[1](threads, blocks_[0](threads, x, style), style), style);
        Frames curve(hidden.rows, 1);
        projection_(threads, hidden, {}, {}, curve);
        return std::move(curve.values);
    }

private:
    AdaInBlock blocks_[3];
    Convolution projection_;
};

class ProsodyPredictor {
public:
    struct Prediction {
        std::vector<std::size_t> durations;
        std::vector<float> pitch, loudness;
    };

    explicit ProsodyPredictor(const Source& source)
        : albert_(source),
          timer_(source, "/encoder/predictor/lstm", kStyled),
          shared_(source, "/encoder/shared", kStyled),
          lengths_(Affine::matmul(source, "/encoder/predictor/duration_proj/linear_layer", kLongest, kWidth,
                                  Activation::Sigmoid)),
          pitch_(source, "/encoder/F0"),
          loudness_(source, "/encoder/N") {
        const std::string scope = "/encoder/predictor/text_encoder/lstms.";
        for (std::size_t i = 0; i < 6; i += 2) {
            lstms_.emplace_back(source, scope + std::to_string(i), kStyled);
            norms_.push_back(Affine::gemm(source, scope + std::to_string(i + 1) + "/fc", 2 * kWidth, kHalfStyle));
        }
    }

    std::size_t symbols() const { return albert_.symbols(); }

    Prediction operator()(std::size_t threads, std::span<const std::int64_t> ids, const float* style,
                          double speed) const {
        Frames x = with_style(albert_(threads, ids), style);
        for (std::size_t i = 0; i < lstms_.size(); ++i) {
            const std::vector<float> wanted = norms_[i](style);
            Norm norm{{wanted.begin(), wanted.begin() + kWidth}, {wanted.begin() + kWidth, wanted.end()}, 1e-5f, true};
            for (float& weight : norm.weight) weight += 1;
            const Frames y = lstms_[i](threads, x);
            normalize_rows(norm, y);
            x = with_style(y, style);
        }

        Prediction prediction;
        const Frames lasts = lengths_(threads, timer_(threads, x));  // the probability that it lasts each frame
        for (std::size_t i = 0; i < ids.size(); ++i) {
            const float frames = std::accumulate(lasts[i], lasts[i] + kLongest, 0.f) / static_cast<float>(speed);
            prediction.durations.push_back(static_cast<std::size_t>(std::fmax(std::nearbyint(frames), 1.f)));
        }
        const Frames frames = shared_(threads, stretched(x, prediction.durations));
        prediction.pitch = pitch_(threads, frames, style);
        prediction.loudness = loudness_(threads, frames, style);
        return prediction;
    }

private:
    static constexpr std::size_t kStyled = kWidth + kHalfStyle, kLongest = 50;

    Albert albert_;
    std::vector<BiLstm> lstms_;
    std::vector<Affine> norms_;
    BiLstm timer_, shared_;
    Affine lengths_;
    Contour pitch_, loudness_;
};

class PhonemeEncoder {
public:
    PhonemeEncoder(const Source& source, std::size_t symbols)
        : symbols_(source.read("/encoder/text_encoder/embedding/Gather", 0, {symbols, kWidth})),
          lstm_(source, "/encoder/text_encoder/lstm", kWidth) {
        for (const std::string layer : {"cnn.0", "cnn.1", "cnn.2"}) {
            const std::string scope = "/encoder/text_encoder/" + layer + "/" + layer;
            filters_.emplace_back(source, scope + ".0", kWidth, kWidth);
            norms_.push_back(read_layer_norm(source, scope + ".1", kWidth, 1e-5f));
        }
    }

    Frames operator()(std::size_t threads, std::span<const std::int64_t> ids) const {
        Frames x = look_up(symbols_, ids), y(x.rows, kWidth);
        for (std::size_t i = 0; i < filters_.size(); ++i, std::swap(x, y)) {
            filters_[i](threads, x, {}, {}, y);
            normalize_rows(norms_[i], y);
            for (float& value : y.values) value = std::max(value, 0.2f * value);
        }
        return lstm_(threads, x);
    }

private:
    OnnxFile::Array symbols_;
    std::vector<Convolution> filters_;
    std::vector<Norm> norms_;
    BiLstm lstm_;
};

/// Each block is reminded of the phonemes, the pitch and the loudness.
class FrameDecoder {
public:
    static constexpr std::size_t kCurves = 2;

    explicit FrameDecoder(const Source& source)
        : reminder_(source.exact(), kScope + "asr_res/asr_res.0", kReminder - kCurves, kWidth),
          smoothers_{{source.exact(), kScope + "F0_conv", 1, 1}, {source.exact(), kScope + "N_conv", 1, 1}} {
        blocks_.emplace_back(source, kScope + "encode", kHidden, kWidth + kCurves);
        for (const char* name : {"decode.0", "decode.1", "decode.2"})
            blocks_.emplace_back(source, kScope + name, kHidden, kHidden + kReminder);
        blocks_.emplace_back(source, kScope + "decode.3", kWidth, kHidden + kReminder, true);
    }

    /// `x` has room for the two curves.
    Frames operator()(std::size_t threads, Frames x, ProsodyPredictor::Prediction& prosody, const float* style) const {
        Frames reminder(x.rows, kReminder), smooth(2 * x.rows, 1);
        reminder_(threads, x, {}, {}, reminder);
        for (std::size_t i = 0; i < kCurves; ++i) {
            smoothers_[i](1, {(i ? prosody.loudness : prosody.pitch).data(), smooth.rows, 1}, {}, {}, smooth);
            for (std::size_t row = 0; row < x.rows; ++row)
                x[row][kWidth + i] = reminder[row][kReminder - kCurves + i] = *smooth[2 * row];
        }
        for (const AdaInBlock& block : std::span(blocks_).first(blocks_.size() - 1)) {
            x = block(threads, x, style, kReminder);
            for (std::size_t row = 0; row < x.rows; ++row) std::copy_n(reminder[row], kReminder, x[row] + kHidden);
        }
        return blocks_.back()(threads, x, style);
    }

private:
    static constexpr std::size_t kHidden = 1024, kReminder = 64 + kCurves;
    static inline const std::string kScope = "/decoder/decoder/";

    Convolution reminder_, smoothers_[kCurves];
    std::vector<AdaInBlock> blocks_;
};

class FusedStyleTts final : public StyleTts {
public:
    explicit FusedStyleTts(const Source& source)
        : threads_(source.threads),
          predictor_(source.exact()),
          encoder_(source.exact(), predictor_.symbols()),
          decoder_(source),
          vocoder_(make_vocoder(source)) {}

    Sound speak(std::span<const std::int64_t> ids, const float* style, const Prosody& prosody) override {
        ProsodyPredictor::Prediction predicted = predictor_(threads_, ids, style + kHalfStyle, prosody.speed);
        Frames phonemes = stretched(encoder_(threads_, ids), predicted.durations, FrameDecoder::kCurves);
        const Frames decoded = decoder_(threads_, std::move(phonemes), predicted, style);
        const auto seed = prosody.seed ? std::optional(prosody.utterance_seed) : std::nullopt;
        return {std::move(predicted.durations), (*vocoder_)(decoded, predicted.pitch, style, seed)};
    }

private:
    std::size_t threads_;
    ProsodyPredictor predictor_;
    PhonemeEncoder encoder_;
    FrameDecoder decoder_;
    std::unique_ptr<Vocoder> vocoder_;
};

}  // namespace
}  // namespace vinostream::styletts

std::unique_ptr<vinostream::StyleTts> vinostream::make_fused_styletts(OnnxFile& file, bool is_quantized,
                                                                      std::size_t threads) {
    return std::make_unique<styletts::FusedStyleTts>(styletts::Source{file, threads, is_quantized});
}
