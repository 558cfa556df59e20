#include "media/excerpt.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <stdexcept>

namespace vinostream {
namespace {

std::size_t sample_at(double seconds) {
    constexpr double kLatest = 1e12;
    return static_cast<std::size_t>(std::llround(std::min(seconds, kLatest) * kSampleRate));
}

class Excerpt final : public AudioSource {
public:
    Excerpt(std::shared_ptr<AudioSource> source, double start, double end)
        : source_(std::move(source)), start_(start), end_(end) {}

    std::size_t read(std::span<float> samples) override {
        const std::size_t first = sample_at(start_), last = sample_at(end_);
        if (end_ <= start_)
            refuse(source_->known_seconds(), "the range from start=", start_, " to end=", end_, " is empty");
        while (position_ < first) {
            const std::size_t skipped = source_->skip_samples(first - position_);
            if (cancelled_) return 0;
            if (skipped == 0) refuse_start();
            position_ += skipped;
        }
        if (position_ >= last) return 0;
        const std::size_t count = source_->read(samples.first(std::min(samples.size(), last - position_)));
        position_ += count;
        if (position_ == first && first > 0) refuse_start();
        return count;
    }

    void cancel() override {
        cancelled_ = true;
        source_->cancel();
    }

    std::optional<double> known_seconds() const override {
        const std::optional<double> whole = source_->known_seconds();
        return whole ? std::optional(std::min(*whole, end_) - start_) : std::nullopt;
    }

private:
    template <class... Parts>
    [[noreturn]] static void refuse(std::optional<double> length, const Parts&... parts) {
        std::ostringstream message;
        (message << ... << parts);
        if (length) message << ": the sound lasts " << std::fixed << std::setprecision(2) << *length << " s";
        throw std::invalid_argument(message.str());
    }

    [[noreturn]] void refuse_start() const {
        refuse(static_cast<double>(position_) / kSampleRate, "start=", start_, " is past the end");
    }

    const std::shared_ptr<AudioSource> source_;
    const double start_, end_;
    std::size_t position_ = 0;
    std::atomic<bool> cancelled_ = false;
};

}  // namespace

std::shared_ptr<AudioSource> excerpt(std::shared_ptr<AudioSource> source, double start, std::optional<double> end) {
    return std::make_shared<Excerpt>(std::move(source), start, end.value_or(INFINITY));
}

}  // namespace vinostream
