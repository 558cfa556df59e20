#pragma once

#include "voice/voice.hpp"
#include "weights/onnx.hpp"

// StyleTTS 2 (Li et al., 2023), as Kokoro exports it. ALBERT and LSTMs give each phoneme a duration, and each frame a
// pitch and a loudness. A decoder and iSTFTNet turn those and the phonemes into sound. Nearly every layer normalises
// its channels over the whole utterance, so no sound can be made before all of it.
namespace vinostream {

class StyleTts {
public:
    static constexpr std::size_t kSampleRate = 24000, kFrameSamples = 600, kMaxIds = 512;
    /// The first half sets the timbre, and the second the prosody.
    static constexpr std::size_t kStyleWidth = 256;

    struct Sound {
        /// The frames of each id.
        std::vector<std::size_t> durations;
        std::vector<float> samples;
    };

    virtual ~StyleTts() = default;

    virtual Sound speak(std::span<const std::int64_t> ids, const float* style, const Prosody& prosody) = 0;
};

/// On our kernels. Durations and pitch are computed in f32 even if it `is_quantized`.
std::unique_ptr<StyleTts> make_fused_styletts(OnnxFile& file, bool is_quantized, std::size_t threads);
/// The file's own graph on OpenVINO's ops, which has no noise for a seed to choose.
std::unique_ptr<StyleTts> make_stock_styletts(const OnnxFile& file, const ModelOptions& options);

}  // namespace vinostream
