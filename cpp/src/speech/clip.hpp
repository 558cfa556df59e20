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
    /// Its mean square, without the rumble below a voice.
    float power = 0;
    /// The VAD's probability of speech, and its decision.
    float probability = 0;
    bool speech = false;
};

/// A range of a clip's frames.
struct FrameRange {
    std::size_t begin = 0;
    std::size_t end = 0;

    std::size_t size() const { return end - begin; }
    bool operator==(const FrameRange&) const = default;
};

/// Part of a recording. Pauses may have been cut out of it: every frame remembers where it came from.
struct Clip {
    /// `kFrameSamples` for each frame. Only the last frame of a recording may have fewer.
    std::vector<float> samples;
    std::vector<Frame> frames;

    std::size_t size() const { return frames.size(); }
    std::span<const Frame> frames_in(FrameRange range) const { return {frames.data() + range.begin, range.size()}; }
    Clip slice(FrameRange range) const;
    void erase(FrameRange range);

    /// When a frame starts and ends, in seconds of the recording.
    double start_of(std::size_t frame) const;
    double end_of(std::size_t frame) const;
    /// The first frame that starts at `seconds` or later, to the nearest frame; `size()` if there is none.
    std::size_t frame_at(double seconds) const;
};

}  // namespace vinostream
