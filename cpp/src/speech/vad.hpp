#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "speech/clip.hpp"
#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {

/// A voice activity detector, with its memory of one stream.
class VadModel {
public:
    static constexpr std::size_t kChunkSamples = 512;

    virtual ~VadModel() = default;
    /// The probability of speech in each of the stream's next chunks. `samples` holds whole ones.
    virtual std::vector<float> probabilities(std::span<const float> samples) = 0;
};

/// Any thread may call it.
using VadFactory = std::function<std::unique_ptr<VadModel>()>;

/// The first stage: makes frames of a stream's samples, and decides once for each whether it is speech. The frames are
/// the same however the samples arrive.
class Vad {
public:
    Vad(std::unique_ptr<VadModel> model, const ASRGenerationConfig& config);

    /// Adds the frames that are complete to `clip`. The last 42 ms may have to wait for more.
    void append(std::span<const float> samples, Clip& clip);
    /// Adds those too, at the end of the stream.
    void flush(Clip& clip);
    /// Where the frames so far end.
    double seconds() const { return static_cast<double>(framed_) / kSampleRate; }

private:
    void add_frames(std::size_t until, Clip& clip);

    const std::unique_ptr<VadModel> model_;
    const float threshold_;
    /// Positions in the stream, in samples: of the end of the frames, and of the end of what the model has heard.
    std::size_t framed_ = 0, heard_ = 0;
    /// The samples from `framed_` on, and the probabilities from the chunk that holds it.
    std::vector<float> waiting_;
    std::deque<float> probabilities_;
    float rumble_ = 0;
    bool speech_ = false;
};

}  // namespace vinostream
