#include "models/speech/parakeet/padding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "speech/segments.hpp"

namespace vinostream::parakeet {
namespace {

// In frames.
constexpr std::size_t kMargin = 16, kRoom = 96;
constexpr std::size_t kSingleWord = 80, kWordMargin = 5;
constexpr std::size_t kFadeSamples = 10 * kFrameSamples;
/// The peak of the noise, which is then 40 dB below the clip.
constexpr float kRoomTone = 0.017F;

Padded pad(const Clip& clip, std::size_t lead, std::size_t tail) {
    Padded padded{std::vector<float>(clip.samples.size() + (lead + tail) * kFrameSamples),
                  static_cast<std::ptrdiff_t>(lead)};
    std::ranges::copy(clip.samples, padded.samples.begin() + lead * kFrameSamples);
    return padded;
}

}  // namespace

Padded with_margins(const Clip& clip) {
    const std::vector<SpeechSegment> segments = find_segments(clip);
    if (segments.empty()) return {clip.samples};
    const std::size_t begin = segments.front().begin, end = segments.back().end;
    if (end - begin > kSingleWord)
        return pad(clip, begin < kMargin ? kMargin : 0, end + kMargin > clip.size() ? kMargin : 0);
    const FrameRange word{begin - std::min(begin, kWordMargin), std::min(end + kWordMargin, clip.size())};
    return {clip.slice(word).samples, -static_cast<std::ptrdiff_t>(word.begin)};
}

Padded set_in_room(const Clip& clip) {
    const std::size_t size = clip.samples.size();
    Padded padded = pad(clip, kRoom, kRoom);
    for (std::size_t i = 0; i < size; ++i) {
        const float gain = static_cast<float>(std::min({i, size - 1 - i, kFadeSamples})) / kFadeSamples;
        padded.samples[kRoom * kFrameSamples + i] *= gain * gain;
    }
    const float energy = std::inner_product(clip.samples.begin(), clip.samples.end(), clip.samples.begin(), 0.0F);
    const float peak = kRoomTone * std::sqrt(energy / static_cast<float>(size));
    std::minstd_rand random;
    for (float& sample : padded.samples) sample += peak * (static_cast<float>(random()) * 0x1p-30F - 1);
    return padded;
}

}  // namespace vinostream::parakeet
