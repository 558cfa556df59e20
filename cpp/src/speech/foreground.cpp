#include "speech/foreground.hpp"

#include <algorithm>

namespace vinostream {
namespace {

/// 12 dB. One speaker's syllables come within that of their level every few tenths of a second, and those of a voice
/// that is 20 dB quieter hardly ever.
constexpr float kQuietShare = 0.063F;
/// 8 dB, to break in on a known background, whose loudest syllables do come within the 12.
constexpr float kBreakingShare = 0.16F;
constexpr float kSmoothing = 0.25F;

// In frames.
constexpr std::size_t kLeastLevelFrames = 40, kLevelFrames = 600;
/// The quiet ends of a word.
constexpr std::size_t kOnset = 20, kDecay = 20;
/// So much quiet speech on end is not the user's.
constexpr std::size_t kBackgroundSpeech = 60;
/// The silence after which the level is forgotten: after a quiet voice, which then seems to wait, and after the user.
constexpr std::size_t kWaiting = 250, kLongSilence = 800;

std::span<float> samples_of(Clip& clip, std::size_t frame) {
    return std::span(clip.samples)
        .subspan(frame * kFrameSamples)
        .first(std::min(kFrameSamples, clip.samples.size() - frame * kFrameSamples));
}

void silence(Clip& clip, std::size_t frame) {
    clip.frames[frame] = {.index = clip.frames[frame].index};
    std::ranges::fill(samples_of(clip, frame), 0.0F);
}

}  // namespace

void Foreground::keep(Clip& clip, std::size_t first) {
    for (std::size_t i = first; i < clip.size(); ++i) {
        const Frame frame = clip.frames[i];
        silence_ = frame.speech ? 0 : silence_ + 1;
        if (silence_ == (quiet_speech_ > kDecay + kOnset && has_background_ ? kWaiting : kLongSilence)) *this = {};

        if (is_loud(frame)) {
            for (const auto& [earlier, samples] : std::exchange(silenced_, {})) {
                if (const std::size_t back = frame.index - earlier.index; back <= std::min(i, kOnset)) {
                    clip.frames[i - back] = earlier;
                    std::ranges::copy(samples, samples_of(clip, i - back).begin());
                }
            }
            since_loud_ = quiet_speech_ = 0;
            remember(power_);
            continue;
        }
        quiet_speech_ += frame.speech;
        if (++since_loud_ <= kDecay) continue;
        if (!has_background_ && quiet_speech_ >= kBackgroundSpeech) {
            has_background_ = true;
            for (std::size_t back = std::min(i, since_loud_ - kDecay - 1); back > 0; --back) silence(clip, i - back);
        }
        // A quiet voice starts no turn, even before it is known to be another's.
        if (has_background_ || (frame.speech && level_ > 0 && since_loud_ - quiet_speech_ > kBackgroundSpeech)) {
            const std::span<const float> samples = samples_of(clip, i);
            silenced_.emplace_back(frame, std::vector(samples.begin(), samples.end()));
            if (silenced_.size() > kOnset) silenced_.pop_front();
            silence(clip, i);
        }
    }
}

bool Foreground::is_loud(const Frame& frame) {
    power_ += kSmoothing * (frame.power - power_);
    const bool breaks_in = has_background_ && since_loud_ > kBackgroundSpeech;
    return frame.speech && power_ >= (breaks_in ? kBreakingShare : kQuietShare) * level_;
}

void Foreground::remember(float power) {
    powers_.push_back(power);
    if (powers_.size() > kLevelFrames) powers_.pop_front();
    if (powers_.size() < kLeastLevelFrames) return;
    std::vector<float> sorted(powers_.begin(), powers_.end());
    const auto louder = sorted.begin() + std::ssize(sorted) * 4 / 5;
    std::ranges::nth_element(sorted, louder);
    level_ = *louder;
}

}  // namespace vinostream
