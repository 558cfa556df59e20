#include "media/clip.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "media/pauses.hpp"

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

Meter::Meter() {
    constexpr std::array kEdges{150.0, 550.0, 1300.0, 2700.0, 5500.0};
    for (std::size_t band = 0; band < 4; ++band) {
        const double centre = std::sqrt(kEdges[band] * kEdges[band + 1]);
        const double angle = 2 * std::numbers::pi * centre / kSampleRate;
        const double damping = std::sin(angle) * (kEdges[band + 1] - kEdges[band]) / (2 * centre);
        gain_[band] = static_cast<float>(damping / (1 + damping));
        feedback1_[band] = static_cast<float>(2 * std::cos(angle) / (1 + damping));
        feedback2_[band] = static_cast<float>((damping - 1) / (1 + damping));
    }
}

void Meter::append(std::span<const float> samples, Clip& clip) {
    const std::size_t known = clip.size();
    clip.samples.insert(clip.samples.end(), samples.begin(), samples.end());
    while (!samples.empty()) {
        const std::span<const float> frame = samples.first(std::min(samples.size(), kFrameSamples));
        Float4 energy{};
        for (const float sample : frame) {
            // The constant keeps the filters' ringing in digital silence out of the slow subnormal numbers.
            const Float4 output = gain_ * (sample - input2_ + 1e-12F) + feedback2_ * output2_ + feedback1_ * output1_;
            input2_ = std::exchange(input1_, sample);
            output2_ = std::exchange(output1_, output);
            energy += output * output;
        }
        clip.frames.push_back({samples_seen_ / kFrameSamples, energy / static_cast<float>(frame.size())});
        samples_seen_ += frame.size();
        samples = samples.subspan(frame.size());
    }
    mark_activity(clip.frames, known);
}

}  // namespace vinostream
