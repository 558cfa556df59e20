#pragma once

#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "vinostream/audio.hpp"

namespace vinostream::testing {

using Samples = std::vector<float>;

inline Samples silence(double seconds) {
    return Samples(static_cast<std::size_t>(std::lround(seconds * kSampleRate)));
}

inline Samples tone(double seconds, double hertz, float amplitude = 0.3F) {
    Samples samples = silence(seconds);
    for (std::size_t i = 0; i < samples.size(); ++i)
        samples[i] = amplitude *
                     static_cast<float>(std::sin(2 * std::numbers::pi * hertz * static_cast<double>(i) / kSampleRate));
    return samples;
}

inline Samples noise(double seconds, float amplitude) {
    std::minstd_rand random(1);
    Samples samples = silence(seconds);
    for (float& sample : samples) sample = amplitude * (static_cast<float>(random()) * 0x1p-30F - 1);
    return samples;
}

inline Samples operator+(Samples first, const Samples& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

inline Samples repeated(const Samples& part, std::size_t times) {
    Samples samples;
    for (std::size_t i = 0; i < times; ++i) samples.insert(samples.end(), part.begin(), part.end());
    return samples;
}

}  // namespace vinostream::testing
