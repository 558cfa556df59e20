#include "speech/sound.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace vinostream {
namespace {

/// The frames on either side whose mean is taken out.
constexpr std::size_t kSurroundings = 150;
/// All below the quietest fiftieth of the speech is alike, be it a room or digital silence.
constexpr std::size_t kQuietest = 50;
/// The first coefficient is the loudness, which varies most.
constexpr float kStepsOfLoudness = 0.6F, kStepsOfOthers = 2;

std::vector<float> hann(std::size_t size) {
    std::vector<float> window(size);
    for (std::size_t i = 0; i < size; ++i)
        window[i] =
            0.5F - 0.5F * std::cos(2 * std::numbers::pi_v<float> * static_cast<float>(i) / static_cast<float>(size));
    return window;
}

}  // namespace

Sound::Sound() : spectrogram_(kBins, hann(kWindow), MelScale::kaldi) {}

void Sound::add(const Clip& clip, bool with_cepstra) {
    if (clip.size() == 0) return;
    moments_.resize(std::max(moments_.size(), clip.frames.back().index + 1));
    for (const Frame& frame : clip.frames) {
        moments_[frame.index].probability = static_cast<std::uint8_t>(100 * frame.probability);
        moments_[frame.index].speech = frame.speech;
    }
    if (!with_cepstra) return;
    has_cepstra_ = true;

    const auto cepstra = cepstra_of(clip);
    std::vector<float> sums(clip.size() + 1), counts(clip.size() + 1);
    for (std::size_t k = 0; k < kCepstra; ++k) {
        for (std::size_t i = 0; i < clip.size(); ++i) {
            const float weight = clip.frames[i].speech ? 1 : 1e-2F;
            sums[i + 1] = sums[i] + weight * cepstra[i][k];
            counts[i + 1] = counts[i] + weight;
        }
        for (std::size_t i = 0; i < clip.size(); ++i) {
            const std::size_t begin = i - std::min(i, kSurroundings), end = std::min(i + kSurroundings, clip.size());
            const float value = cepstra[i][k] - (sums[end] - sums[begin]) / (counts[end] - counts[begin]);
            const float steps = std::round(value * (k == 0 ? kStepsOfLoudness : kStepsOfOthers));
            moments_[clip.frames[i].index].cepstra[k] = static_cast<std::int8_t>(std::clamp(steps, -127.0F, 127.0F));
        }
    }
}

std::vector<std::array<float, Sound::kCepstra>> Sound::cepstra_of(const Clip& clip) const {
    std::vector<float> signal(clip.size() * kFrameSamples + kWindow);
    std::ranges::copy(clip.samples, signal.begin() + (kWindow - kFrameSamples) / 2);
    const std::vector<float> power = spectrogram_(signal, clip.size());

    std::vector<std::array<float, kCepstra>> cepstra(clip.size());
    for (std::size_t bin = 0; bin < kBins; ++bin) {
        std::vector<float> spoken{0};
        for (std::size_t i = 0; i < clip.size(); ++i)
            if (clip.frames[i].speech) spoken.push_back(power[i * kBins + bin]);
        const auto quiet = spoken.begin() + static_cast<std::ptrdiff_t>(spoken.size() / kQuietest);
        std::ranges::nth_element(spoken, quiet);

        std::array<float, kCepstra> cosines{};
        for (std::size_t k = 0; k < kCepstra; ++k)
            cosines[k] = std::cos(std::numbers::pi_v<float> * static_cast<float>(k * (2 * bin + 1)) / (2 * kBins));
        for (std::size_t i = 0; i < clip.size(); ++i) {
            const float level = std::log(std::max({power[i * kBins + bin], *quiet, 1e-9F}));
            for (std::size_t k = 0; k < kCepstra; ++k) cepstra[i][k] += level * cosines[k];
        }
    }
    return cepstra;
}

}  // namespace vinostream
