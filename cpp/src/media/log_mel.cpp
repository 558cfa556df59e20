#include "media/log_mel.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "media/samples.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kSize = 400;
constexpr std::size_t kFrequencies = kSize / 2 + 1;
/// One transform serves eight frames: four lanes, each with one frame as its real part and one as its imaginary part.
constexpr std::size_t kLanes = 4, kGroup = 2 * kLanes;
constexpr float kLeastPower = 1e-10F;
/// Features are clamped to this many powers of ten below the loudest.
constexpr float kRange = 8;

struct Complex {
    Float4 re, im;

    Complex operator+(const Complex& other) const { return {re + other.re, im + other.im}; }
    Complex operator*(const Complex& other) const {
        return {re * other.re - im * other.im, re * other.im + im * other.re};
    }
};
using Signal = std::array<Complex, kSize>;

/// `exp(-2 pi i k / kSize)` in every lane.
const Signal& roots() {
    static const Signal table = [] {
        Signal values;
        for (std::size_t k = 0; k < kSize; ++k) {
            const double angle = -2 * std::numbers::pi * static_cast<double>(k) / kSize;
            values[k] = {Float4{} + static_cast<float>(std::cos(angle)),
                         Float4{} + static_cast<float>(std::sin(angle))};
        }
        return values;
    }();
    return table;
}

/// One pass of Stockham's FFT, which needs no reordering. `Stride` is the product of the earlier passes' radices.
template <std::size_t Radix, std::size_t Stride>
void fft_pass(const Signal& in, Signal& out) {
    constexpr std::size_t kPart = kSize / Radix;
    const Signal& root = roots();
    for (std::size_t base = 0; base < kPart; base += Stride) {
        for (std::size_t offset = 0; offset < Stride; ++offset) {
#pragma GCC unroll 5
            for (std::size_t k = 0; k < Radix; ++k) {
                Complex sum = in[base + offset];
#pragma GCC unroll 5
                for (std::size_t j = 1; j < Radix; ++j) {
                    const Complex& term = in[base + offset + j * kPart];
                    sum = sum + (j * k % Radix == 0 ? term : term * root[j * k % Radix * kPart]);
                }
                out[base * Radix + k * Stride + offset] = sum * root[base * k];
            }
        }
    }
}

void fft(Signal& signal) {
    Signal scratch;
    fft_pass<4, 1>(signal, scratch);
    fft_pass<4, 4>(scratch, signal);
    fft_pass<5, 16>(signal, scratch);
    fft_pass<5, 80>(scratch, signal);
}

/// The windowed frames from `first` on. They are centred, so the audio, padded to `length`, is mirrored at both ends.
Signal load_frames(std::span<const float> samples, std::size_t length, std::size_t first) {
    std::array<float, (kGroup - 1) * kFrameSamples + kSize> stretch;
    for (std::size_t i = 0; i < stretch.size(); ++i) {
        const std::size_t shifted = first * kFrameSamples + i;
        std::size_t index = shifted < kSize / 2 ? kSize / 2 - shifted : shifted - kSize / 2;
        if (index >= length) index = 2 * (length - 1) - index;
        stretch[i] = index < samples.size() ? samples[index] : 0;
    }
    const auto lanes = [](const float* at) {
        return Float4{at[0], at[kFrameSamples], at[2 * kFrameSamples], at[3 * kFrameSamples]};
    };
    const Signal& root = roots();
    Signal signal;
    for (std::size_t i = 0; i < kSize; ++i) {
        const Float4 hann = 0.5F - 0.5F * root[i].re;
        signal[i] = {hann * lanes(&stretch[i]), hann * lanes(&stretch[i + kLanes * kFrameSamples])};
    }
    return signal;
}

/// Separates the two real signals of each lane by their symmetry, and gives the power of each in its own part.
std::array<Complex, kFrequencies> powers(const Signal& spectrum) {
    const auto norm = [](Float4 re, Float4 im) { return 0.25F * (re * re + im * im); };
    std::array<Complex, kFrequencies> result;
    for (std::size_t k = 0; k < kFrequencies; ++k) {
        const Complex &z = spectrum[k], &mirror = spectrum[(kSize - k) % kSize];
        result[k] = {norm(z.re + mirror.re, z.im - mirror.im), norm(z.im + mirror.im, z.re - mirror.re)};
    }
    return result;
}

// Slaney's scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
const double kLogStep = std::log(6.4) / 27;

double to_hertz(double mel) {
    return mel < 15 ? mel * 1000 / 15 : 1000 * std::exp((mel - 15) * kLogStep);
}

}  // namespace

LogMel::LogMel(std::size_t bins) : filters_(bins) {
    const double step = (15 + std::log(kSampleRate / 2000.0) / kLogStep) / static_cast<double>(bins + 1);
    for (std::size_t bin = 0; bin < bins; ++bin) {
        const auto edge = [&](std::size_t i) { return to_hertz(step * static_cast<double>(bin + i)); };
        const double low = edge(0), centre = edge(1), high = edge(2);
        Filter& filter = filters_[bin];
        for (std::size_t k = 0; k < kFrequencies; ++k) {
            const double hertz = static_cast<double>(k * kSampleRate) / kSize;
            const double height = std::min((hertz - low) / (centre - low), (high - hertz) / (high - centre));
            if (height <= 0) continue;
            if (filter.weights.empty()) filter.first = k;
            filter.weights.push_back(static_cast<float>(height * 2 / (high - low)));
        }
    }
}

std::vector<float> LogMel::operator()(std::span<const float> samples, std::size_t frames) const {
    const std::size_t bins = filters_.size();
    const std::size_t sounding = std::min(frames, (samples.size() + kSize / 2) / kFrameSamples + 1);
    float loudest = std::log10(kLeastPower);
    std::vector<float> features(frames * bins, loudest);

    for (std::size_t first = 0; first < sounding; first += kGroup) {
        Signal signal = load_frames(samples, frames * kFrameSamples, first);
        fft(signal);
        const auto power = powers(signal);
        for (std::size_t bin = 0; bin < bins; ++bin) {
            Complex sum{};
            const Complex* term = &power[filters_[bin].first];
            for (const float weight : filters_[bin].weights) {
                sum = sum + Complex{weight * term->re, weight * term->im};
                ++term;
            }
            for (std::size_t i = 0; i < std::min(kGroup, sounding - first); ++i) {
                const float energy = i < kLanes ? sum.re[i] : sum.im[i - kLanes];
                const float feature = std::log(std::max(energy, kLeastPower)) * std::numbers::log10e_v<float>;
                features[(first + i) * bins + bin] = feature;
                loudest = std::max(loudest, feature);
            }
        }
    }
    for (float& feature : features) feature = (std::max(feature, loudest - kRange) + 4) / 4;
    return features;
}

}  // namespace vinostream
