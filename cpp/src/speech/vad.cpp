#include "speech/vad.hpp"

#include <algorithm>

namespace vinostream {
namespace {

constexpr std::size_t kChunk = VadModel::kChunkSamples;
/// Speech goes on until its probability falls below this share of the threshold, so that it does not flicker.
constexpr float kHysteresis = 0.7F;
/// The step of a one-pole filter at 200 Hz.
constexpr float kRumbleStep = 0.075F;

}  // namespace

Vad::Vad(std::unique_ptr<VadModel> model, const ASRGenerationConfig& config)
    : model_(std::move(model)),
      threshold_(static_cast<float>(config.vad_threshold.value_or(*ASRGenerationConfig().vad_threshold))) {}

void Vad::append(std::span<const float> samples, Clip& clip) {
    waiting_.insert(waiting_.end(), samples.begin(), samples.end());
    const std::span<const float> unheard = std::span(waiting_).subspan(heard_ - framed_);
    for (const float probability : model_->probabilities(unheard.first(unheard.size() / kChunk * kChunk))) {
        probabilities_.push_back(probability);
        heard_ += kChunk;
    }
    add_frames(heard_ / kFrameSamples * kFrameSamples, clip);
}

void Vad::flush(Clip& clip) {
    std::vector<float> last(waiting_.begin() + static_cast<std::ptrdiff_t>(heard_ - framed_), waiting_.end());
    last.resize(kChunk);
    probabilities_.push_back(model_->probabilities(last).front());
    heard_ = framed_ + waiting_.size();
    add_frames(heard_, clip);
}

void Vad::add_frames(std::size_t until, Clip& clip) {
    const std::size_t first = framed_;
    const std::span<const float> samples = std::span(waiting_).first(until - first);
    for (std::size_t size = 0; framed_ < until; framed_ += size) {
        size = std::min(kFrameSamples, until - framed_);
        float energy = 0;
        for (const float sample : samples.subspan(framed_ - first, size)) {
            const float voice = sample - rumble_ + 1e-12F;  // which keeps digital silence out of slow subnormals
            rumble_ += kRumbleStep * voice;
            energy += voice * voice;
        }
        const float probability = probabilities_[(framed_ + size / 2) / kChunk - first / kChunk];
        speech_ = probability >= threshold_ * (speech_ ? kHysteresis : 1);
        clip.frames.push_back({framed_ / kFrameSamples, energy / static_cast<float>(size), probability, speech_});
    }
    clip.samples.insert(clip.samples.end(), samples.begin(), samples.end());
    waiting_.erase(waiting_.begin(), waiting_.begin() + std::ssize(samples));
    for (std::size_t chunk = first / kChunk; chunk < until / kChunk; ++chunk) probabilities_.pop_front();
}

}  // namespace vinostream
