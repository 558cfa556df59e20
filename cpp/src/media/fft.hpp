#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>

namespace vinostream::fft {

/// One transform serves eight frames: four lanes, each with one frame as its real part and one as its imaginary part.
constexpr std::size_t kLanes = 4, kGroup = 2 * kLanes;

/// Four floats that the compiler keeps in one register, on any CPU.
using Float4 = float __attribute__((vector_size(16)));

struct Complex {
    Float4 re, im;

    Complex operator+(const Complex& other) const { return {re + other.re, im + other.im}; }
    Complex operator-(const Complex& other) const { return {re - other.re, im - other.im}; }
    Complex operator*(const Complex& other) const {
        return {re * other.re - im * other.im, re * other.im + im * other.re};
    }
    /// Of a group's powers, that of one frame.
    float of_frame(std::size_t frame) const { return frame < kLanes ? re[frame] : im[frame - kLanes]; }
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
const Signal<Size>& transform(Signal<Size>& in, Signal<Size>& out) {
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
        return transform<Size, Stride * kRadix>(out, in);
    }
}

/// The power spectra of the frames that start `at`, each under a `window` of `Size` weights.
template <std::size_t Size>
Signal<Size / 2 + 1> power_spectra(const std::array<const float*, kGroup>& at, const float* window) {
    Signal<Size> windowed, scratch;
    for (std::size_t i = 0; i < Size; ++i)
        windowed[i] = {window[i] * Float4{at[0][i], at[1][i], at[2][i], at[3][i]},
                       window[i] * Float4{at[4][i], at[5][i], at[6][i], at[7][i]}};
    const Signal<Size>& spectrum = transform(windowed, scratch);

    // The two real signals of a lane are separated by their symmetry.
    const auto norm = [](Float4 re, Float4 im) { return 0.25F * (re * re + im * im); };
    Signal<Size / 2 + 1> result;
    for (std::size_t k = 0; k < result.size(); ++k) {
        const Complex &z = spectrum[k], &mirror = spectrum[(Size - k) % Size];
        result[k] = {norm(z.re + mirror.re, z.im - mirror.im), norm(z.im + mirror.im, z.re - mirror.re)};
    }
    return result;
}

}  // namespace vinostream::fft
