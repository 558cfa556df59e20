#pragma once

#include "voice/voice.hpp"
#include "weights/onnx.hpp"

// VITS (Kim et al., 2021), as Piper exports it. A text encoder gives each phoneme a Gaussian and a duration. A flow
// turns a draw for each frame into a latent, and HiFi-GAN turns that into sound.
namespace vinostream {

struct VitsScales {
    float noise, length, duration_noise;
};

struct VitsConfig {
    VitsScales scales;
    /// The names of two tensors. Without speakers to choose from, the second is empty.
    std::string symbol_table, speaker_table;
    std::size_t symbols, speakers, latent_width, samples_per_frame;
};

VitsConfig read_vits_config(OnnxFile& file, VitsScales scales);

/// One thread at a time may use it.
class Vits {
public:
    /// An utterance comes in pieces of so many frames.
    static constexpr std::size_t kMaxIds = 768, kPieceFrames = 32;

    virtual ~Vits() = default;

    virtual std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody& prosody) = 0;
};

/// On our ops, which make the sound piece by piece.
std::unique_ptr<Vits> make_fused_vits(OnnxFile& file, const VitsConfig& config, std::size_t threads);
/// The file's own graph on OpenVINO's ops, which make a whole utterance at once.
std::unique_ptr<Vits> make_stock_vits(const OnnxFile& file, const VitsConfig& config, const ModelOptions& options);

}  // namespace vinostream
