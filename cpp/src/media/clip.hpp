#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "media/samples.hpp"

namespace vinostream {

/// What is known of 10 ms of audio.
struct Frame {
    /// Its place in the recording.
    std::size_t index = 0;
    /// Mean power in four bands that cover speech.
    Float4 power{};
    /// Whether it stands out from its background, as speech does and silence, noise and tones do not.
    bool active = false;

    float total_power() const { return power[0] + power[1] + power[2] + power[3]; }
};

/// A range of a clip's frames.
struct FrameRange {
    std::size_t begin = 0;
    std::size_t end = 0;

    std::size_t size() const { return end - begin; }
};

/// Part of a recording. Silences may have been cut out of it: every frame remembers where it came from.
struct Clip {
    /// `kFrameSamples` for each frame. Only the last frame of a recording may have fewer.
    std::vector<float> samples;
    std::vector<Frame> frames;

    std::size_t size() const { return frames.size(); }
    Clip slice(FrameRange range) const;
    void erase(FrameRange range);

    /// When a frame starts and ends, in seconds of the recording.
    double start_of(std::size_t frame) const;
    double end_of(std::size_t frame) const;
    /// The first frame that starts at `seconds` or later, to the nearest frame; `size()` if there is none.
    std::size_t frame_at(double seconds) const;
};

/// Measures a recording as it arrives, and adds it to a clip.
class Meter {
public:
    Meter();

    /// Every call but the last must bring whole frames.
    void append(std::span<const float> samples, Clip& clip);
    double seconds() const { return static_cast<double>(samples_seen_) / kSampleRate; }

private:
    /// Four band-pass biquads side by side.
    Float4 gain_, feedback1_, feedback2_;
    Float4 output1_{}, output2_{};
    float input1_ = 0, input2_ = 0;
    std::size_t samples_seen_ = 0;
};

}  // namespace vinostream
