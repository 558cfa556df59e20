#include "media/samples.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace vinostream {
namespace {

class MemorySource final : public AudioSource {
public:
    explicit MemorySource(std::vector<float> samples) : samples_(std::move(samples)) {}

    std::size_t read(std::span<float> samples) override {
        const std::size_t count = std::min(samples.size(), samples_.size() - position_);
        std::copy_n(samples_.data() + position_, count, samples.data());
        position_ += count;
        return count;
    }

    std::optional<double> known_seconds() const override { return static_cast<double>(samples_.size()) / kSampleRate; }

private:
    std::vector<float> samples_;
    std::size_t position_ = 0;
};

}  // namespace

std::size_t AudioSource::skip_samples(std::size_t count) {
    std::vector<float> dropped(std::min(count, kSampleRate));
    return read(dropped);
}

void require_finite(std::span<const float> samples) {
    if (!std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); }))
        throw std::invalid_argument("the audio contains NaN or infinity");
}

std::shared_ptr<AudioSource> make_audio_source(std::vector<float> samples) {
    require_finite(samples);
    return std::make_shared<MemorySource>(std::move(samples));
}

}  // namespace vinostream
