#include "speech/clip.hpp"

#include <algorithm>
#include <cmath>

namespace vinostream {

Clip Clip::slice(FrameRange range) const {
    const auto sample = [&](std::size_t frame) {
        return samples.data() + std::min(frame * kFrameSamples, samples.size());
    };
    return {{sample(range.begin), sample(range.end)}, {frames.data() + range.begin, frames.data() + range.end}};
}

void Clip::erase(FrameRange range) {
    const auto sample = [&](std::size_t frame) {
        return samples.begin() + std::min(frame * kFrameSamples, samples.size());
    };
    samples.erase(sample(range.begin), sample(range.end));
    frames.erase(frames.begin() + range.begin, frames.begin() + range.end);
}

double Clip::start_of(std::size_t frame) const {
    return static_cast<double>(frames[frame].index) / kFramesPerSecond;
}

double Clip::end_of(std::size_t frame) const {
    const std::size_t length = std::min(kFrameSamples, samples.size() - frame * kFrameSamples);
    return static_cast<double>(frames[frame].index * kFrameSamples + length) / kSampleRate;
}

std::size_t Clip::frame_at(double seconds) const {
    const auto index = static_cast<std::size_t>(std::lround(std::max(seconds, 0.0) * kFramesPerSecond));
    return static_cast<std::size_t>(std::ranges::lower_bound(frames, index, {}, &Frame::index) - frames.begin());
}

}  // namespace vinostream
