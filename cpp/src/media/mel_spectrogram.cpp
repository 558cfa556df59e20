#include "media/mel_spectrogram.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "media/samples.hpp"

namespace vinostream {
namespace {

/// One transform serves eight frames: four lanes, each with one frame as its real part and one as its imaginary part.
constexpr std::size_t kLanes = 4, kGroup = 2 * kLanes;

struct Complex {
    Float4 re, im;

    Complex operator+(const Complex& other) const { return {re + other.re, im + other.im}; }
    Complex operator-(const Complex& other) const { return {re - other.re, im - other.im}; }
    Complex operator*(const Complex& other) const {
        return {re * other.re - im * other.im, re * other.im + im * other.re};
    }
};
template <std::size_t Size>
using Signal = std::array<Complex, Size>;

/// `exp(-2 pi i k / Size)` in every lane.
template <std::size_t Size>
const Signal<Size>& roots() {
    static const Signal<Size> table = [] {
        Signal<Size> values;
        for (std::size_t k = 0; k < Size; ++k) {
            const double angle = -2 * std::numbers::pi * static_cast<double>(k) / Size;
            values[k] = {Float4{} + static_cast<float>(std::cos(angle)),
                         Float4{} + static_cast<float>(std::sin(angle))};
        }
        return values;
    }();
    return table;
}

/// The transform of `Radix` values that lie `Size / Radix` apart.
template <std::size_t Radix, std::size_t Size>
[[gnu::always_inline]] inline Signal<Radix> butterfly(const Complex* in, const Signal<Size>& root) {
    constexpr std::size_t kPart = Size / Radix;
    if constexpr (Radix == 2) {
        return {in[0] + in[kPart], in[0] - in[kPart]};
    } else if constexpr (Radix == 4) {
        const auto even = butterfly<2>(in, root), odd = butterfly<2>(in + kPart, root);
        const Complex turned{odd[1].im, -odd[1].re};
        return {even[0] + odd[0], even[1] + turned, even[0] - odd[0], even[1] - turned};
    } else {
        Signal<Radix> out;
#pragma GCC unroll 5
        for (std::size_t k = 0; k < Radix; ++k) {
            out[k] = in[0];
#pragma GCC unroll 5
            for (std::size_t j = 1; j < Radix; ++j)
                out[k] = out[k] + (k == 0 ? in[j * kPart] : in[j * kPart] * root[j * k % Radix * kPart]);
        }
        return out;
    }
}

/// Stockham's FFT, which needs no reordering. `Stride` is the product of the earlier passes' radices. It gives the one
/// of its two arguments that holds the result.
template <std::size_t Size, std::size_t Stride = 1>
const Signal<Size>& fft(Signal<Size>& in, Signal<Size>& out) {
    if constexpr (Stride == Size) {
        return in;
    } else {
        constexpr std::size_t kRadix = Size / Stride % 4 == 0 ? 4 : Size / Stride % 5 == 0 ? 5 : 2;
        const Signal<Size>& root = roots<Size>();
        for (std::size_t base = 0; base < Size / kRadix; base += Stride) {
            for (std::size_t offset = 0; offset < Stride; ++offset) {
                const Signal<kRadix> sums = butterfly<kRadix>(&in[base + offset], root);
#pragma GCC unroll 5
                for (std::size_t k = 0; k < kRadix; ++k)
                    out[base * kRadix + k * Stride + offset] = k == 0 ? sums[k] : sums[k] * root[base * k];
            }
        }
        return fft<Size, Stride * kRadix>(out, in);
    }
}

/// Separates the two real signals of each lane by their symmetry, and gives the power of each in its own part.
template <std::size_t Size>
Signal<Size / 2 + 1> powers(const Signal<Size>& spectrum) {
    const auto norm = [](Float4 re, Float4 im) { return 0.25F * (re * re + im * im); };
    Signal<Size / 2 + 1> result;
    for (std::size_t k = 0; k < result.size(); ++k) {
        const Complex &z = spectrum[k], &mirror = spectrum[(Size - k) % Size];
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

template <std::size_t Size>
MelSpectrogram<Size>::MelSpectrogram(std::size_t bins, std::vector<float> window)
    : filters_(bins), window_(std::move(window)) {
    const double step = (15 + std::log(kSampleRate / 2000.0) / kLogStep) / static_cast<double>(bins + 1);
    for (std::size_t bin = 0; bin < bins; ++bin) {
        const auto edge = [&](std::size_t i) { return to_hertz(step * static_cast<double>(bin + i)); };
        const double low = edge(0), centre = edge(1), high = edge(2);
        Filter& filter = filters_[bin];
        for (std::size_t k = 0; k <= Size / 2; ++k) {
            const double hertz = static_cast<double>(k * kSampleRate) / Size;
            const double height = std::min((hertz - low) / (centre - low), (high - hertz) / (high - centre));
            if (height <= 0) continue;
            if (filter.weights.empty()) filter.first = k;
            filter.weights.push_back(static_cast<float>(height * 2 / (high - low)));
        }
    }
}

template <std::size_t Size>
std::vector<float> MelSpectrogram<Size>::operator()(std::span<const float> signal, std::size_t frames) const {
    std::vector<float> energies(frames * bins());
    for (std::size_t first = 0; first < frames; first += kGroup) {
        const float* at[kGroup];
        for (std::size_t i = 0; i < kGroup; ++i) at[i] = &signal[std::min(first + i, frames - 1) * kFrameSamples];
        Signal<Size> windowed, scratch;
        for (std::size_t i = 0; i < Size; ++i)
            windowed[i] = {window_[i] * Float4{at[0][i], at[1][i], at[2][i], at[3][i]},
                           window_[i] * Float4{at[4][i], at[5][i], at[6][i], at[7][i]}};
        const auto power = powers(fft(windowed, scratch));
        for (std::size_t bin = 0; bin < bins(); ++bin) {
            Complex sum{};
            const Complex* term = &power[filters_[bin].first];
            for (const float weight : filters_[bin].weights) {
                sum = sum + Complex{weight * term->re, weight * term->im};
                ++term;
            }
            for (std::size_t i = 0; i < std::min(kGroup, frames - first); ++i)
                energies[(first + i) * bins() + bin] = i < kLanes ? sum.re[i] : sum.im[i - kLanes];
        }
    }
    return energies;
}

template class MelSpectrogram<400>;
template class MelSpectrogram<512>;

}  // namespace vinostream
