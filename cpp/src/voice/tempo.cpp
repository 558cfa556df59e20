#include "voice/tempo.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace vinostream {
namespace {

std::vector<std::size_t> rounded_up(std::span<const float> lengths, double scale) {
    constexpr double kShortest = 1e-6, kLongest = 256;  // whatever a damaged model says
    std::vector<std::size_t> frames;
    for (const float length : lengths)
        frames.push_back(
            static_cast<std::size_t>(std::ceil(std::fmin(std::fmax(length, kShortest), kLongest) * scale)));
    return frames;
}

std::size_t total_of(const std::vector<std::size_t>& frames) {
    return std::reduce(frames.begin(), frames.end());
}

}  // namespace

std::vector<std::size_t> whole_frames(std::span<const float> lengths, double speed) {
    std::vector<std::size_t> frames = rounded_up(lengths, 1);
    if (speed == 1) return frames;
    const auto target = static_cast<std::size_t>(std::ceil(static_cast<double>(total_of(frames)) / speed));

    // Most phonemes last a frame or two, so rounding would undo much of a plain division. The scale is found by
    // bisection.
    double low = 0, high = 64;
    for (int step = 0; step < 24; ++step) {
        const double middle = (low + high) / 2;
        (total_of(rounded_up(lengths, middle)) < target ? low : high) = middle;
    }
    frames = rounded_up(lengths, high);

    // Where a frame each is still too slow, phonemes have to share them.
    const std::size_t total = total_of(frames);
    std::size_t before = 0;
    for (std::size_t& count : frames) {
        const std::size_t start = before * target / total;
        before += count;
        count = before * target / total - start;
    }
    return frames;
}

}  // namespace vinostream
