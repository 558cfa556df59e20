#include "models/voice/vits.hpp"

#include <cmath>
#include <numeric>

#include "models/voice/noise.hpp"
#include "models/voice/vits_layers.hpp"
#include "voice/tempo.hpp"

namespace vinostream {
namespace {

/// The flow looks 32 frames to either side, so it runs in longer pieces than the vocoder.
constexpr std::size_t kFlowFrames = 256;

class FusedVits final : public Vits {
public:
    FusedVits(OnnxFile& file, const VitsConfig& config, std::size_t threads)
        : config_(config),
          symbols_(file.read(config.symbol_table, {0, 0})),
          speakers_(config.speakers ? file.read(config.speaker_table, {0, 0}) : OnnxFile::Array{{0, 0}}),
          encoder_(threads),
          flow_(threads),
          vocoder_(threads) {
        const std::size_t speaker_width = speakers_.shape[1];
        {
            const Signal embeddings = encoder_.input(symbols_.shape[1]), noise = encoder_.input(2);
            VitsLayers layers(file, encoder_, speaker_width);
            const Signal text = add_text_encoder(layers, embeddings);
            encoder_.concatenate({layers.convolve("enc_p.proj", text, 2 * config.latent_width),
                                  add_duration_predictor(layers, text, noise)});
        }
        const Signal prior = flow_.input(config.latent_width), latents = vocoder_.input(config.latent_width);
        add_flow(VitsLayers(file, flow_, speaker_width), prior);
        add_vocoder(VitsLayers(file, vocoder_, speaker_width), latents);
        if (!file.unread().empty())
            file.fail("the tensor " + std::string(file.unread()) +
                      " is no part of Piper's network: kernels=\"openvino\" runs the file's own graph");
        encoder_.compile(kMaxIds);
        flow_.compile(kFlowFrames);
        vocoder_.compile(kPieceFrames);
    }

    std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody& prosody) override {
        const std::size_t width = config_.latent_width, row = 2 * width + 1;  // means, log deviations, log length
        const std::vector<float> encoded = encode(ids, prosody, row);
        std::vector<float> lengths;
        for (std::size_t i = 1; i <= ids.size(); ++i)
            lengths.push_back(std::exp(encoded[i * row - 1]) * config_.scales.length);

        auto utterance = std::make_unique<Piecewise>(*this, speaker(prosody));
        utterance->durations = whole_frames(lengths, prosody.speed);
        const std::size_t frames = std::reduce(utterance->durations.begin(), utterance->durations.end());
        utterance->prior = draw_noise(NoiseFor::latents, prosody.utterance_seed, frames * width);
        utterance->latents.resize(utterance->prior.size());
        float* prior = utterance->prior.data();
        std::vector<float> deviations(width);
        for (std::size_t i = 0; i < ids.size(); ++i) {
            const float* means = &encoded[i * row];
            kernels::active().exp_shifted(means + width, width, 0, 1, deviations.data());
            for (std::size_t frame = 0; frame < utterance->durations[i]; ++frame, prior += width)
                for (std::size_t c = 0; c < width; ++c)
                    prior[c] = means[c] + prior[c] * deviations[c] * config_.scales.noise;
        }
        for (std::size_t& duration : utterance->durations) duration *= config_.samples_per_frame;
        return utterance;
    }

private:
    struct Piecewise final : Utterance {
        Piecewise(FusedVits& model, const float* speaker) : model(model), speaker(speaker) {}

        std::vector<float> render() override {
            const std::size_t width = model.config_.latent_width, length = prior.size() / width;
            const Interval frames{rendered, static_cast<std::ptrdiff_t>(std::min(rendered + kPieceFrames, length))};
            rendered = frames.end;
            while (flowed < model.vocoder_.receptive_field(frames, length).end) {
                // The first piece is no longer than the first sound needs.
                const auto wanted = flowed ? std::ssize(prior) / static_cast<std::ptrdiff_t>(width)
                                           : model.vocoder_.receptive_field(frames, length).end;
                const Interval piece{flowed, std::min<std::ptrdiff_t>(wanted, flowed + kFlowFrames)};
                model.flow_.run({prior.data(), speaker}, length, piece, &latents[flowed * width]);
                flowed = piece.end;
            }
            std::vector<float> samples(frames.size() * model.config_.samples_per_frame);
            model.vocoder_.run({latents.data(), speaker}, length, frames, samples.data());
            kernels::active().gated_tanh(samples.data(), nullptr, samples.size(), samples.data());
            return samples;
        }

        FusedVits& model;
        const float* speaker;
        /// `[frames, width]`, before and after the flow, which has done so many frames.
        std::vector<float> prior, latents;
        std::ptrdiff_t flowed = 0, rendered = 0;
    };

    const float* speaker(const Prosody& prosody) const {
        return speakers_.values.data() + prosody.speaker * speakers_.shape[1];
    }

    std::vector<float> encode(std::span<const std::int64_t> ids, const Prosody& prosody, std::size_t row) {
        const std::size_t width = symbols_.shape[1];
        const float scale = std::sqrt(static_cast<float>(width));
        std::vector<float> embeddings, encoded(ids.size() * row);
        for (const std::int64_t id : ids)
            for (const float value : std::span(symbols_.values).subspan(id * width, width))
                embeddings.push_back(value * scale);
        std::vector<float> noise = draw_noise(NoiseFor::durations, prosody.utterance_seed, ids.size() * 2);
        for (float& value : noise) value *= config_.scales.duration_noise;
        encoder_.run({embeddings.data(), noise.data(), speaker(prosody)}, ids.size(), {0, std::ssize(ids)},
                     encoded.data());
        return encoded;
    }

    VitsConfig config_;
    OnnxFile::Array symbols_, speakers_;
    SignalGraph encoder_, flow_, vocoder_;
};

}  // namespace

VitsConfig read_vits_config(OnnxFile& file, VitsScales scales) {
    // The exporter names a table after whatever comes to hand, so each is found by the input that indexes it.
    const OnnxFile::Node* symbols = file.consumer("input", "Gather");
    const OnnxFile::Node* speakers = file.has("sid") ? nullptr : file.consumer("sid", "Gather");
    if (!symbols || !file.has("enc_p.proj.bias")) file.fail("is not a Piper voice");
    VitsConfig config{scales, std::string(symbols->inputs[0]), std::string(speakers ? speakers->inputs[0] : "")};
    config.symbols = file.read(config.symbol_table, {0, 0}).shape[0];
    config.speakers = speakers ? file.read(config.speaker_table, {0, 0}).shape[0] : 0;
    config.latent_width = file.read("enc_p.proj.bias", {0}).shape[0] / 2;
    config.samples_per_frame = 1;
    for (const OnnxFile::Node& node : file.nodes())
        if (node.type == "ConvTranspose") config.samples_per_frame *= node.attribute("strides", 1);
    return config;
}

std::unique_ptr<Vits> make_fused_vits(OnnxFile& file, const VitsConfig& config, std::size_t threads) {
    return std::make_unique<FusedVits>(file, config, threads);
}

}  // namespace vinostream
