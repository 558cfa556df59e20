#pragma once

#include "kernels/generic/vectors.hpp"

// Passes over one row of floats.
namespace vinostream::kernels {
namespace {

void normalize(const Normalization& norm, const float* row, size_t size, float* out) {
    float mean = 0;
    if (norm.centered) {
        Floats sum{};
        along(size, [&](auto at) { sum += at.read(row); });
        mean = sum_of(sum) / size;
    }
    Floats squares{};
    along(size, [&](auto at) {
        const Floats x = at.read(row, mean) - mean;
        squares = fma(x, x, squares);
    });
    const float scale = 1 / __builtin_sqrtf(sum_of(squares) / size + norm.epsilon);
    along(size, [=](auto at) {
        at.write(out,
                 fma((at.read(row) - mean) * scale, at.read(norm.weight), norm.bias ? at.read(norm.bias) : Floats{}));
    });
}

Floats times_sigmoid(Floats x, Floats of) {
    return x / (1 + exp(-of));
}

/// With the complementary error function as in Abramowitz and Stegun, 7.1.26: to within 1.5e-7.
Floats gelu(Floats x) {
    constexpr float kCoefficients[] = {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
    const Floats t = 1 / fma(abs(x), splat(0.3275911f * 0.70710678f), splat(1));
    Floats series = splat(1.061405429f);
    VINOSTREAM_UNROLL
    for (const float coefficient : kCoefficients) series = fma(series, t, splat(coefficient));
    // The bound keeps the tail from becoming subnormal, which is slow.
    const Floats tail = series * t * exp(max(-0.5f * x * x, splat(-40)));
    return fma(-0.5f * abs(x), tail, max(Floats{}, x));
}

/// To within 1.5e-4, for results that are rounded to 8 bits anyway: a minimax polynomial for the distance from ReLU.
Floats rough_gelu(Floats x) {
    constexpr float kReach = 4.25f, kCoefficients[] = {-7.8117624e-05f, 0.0015432049f, -0.011272994f, 0.036160135f,
                                                       -0.035663512f,   -0.058627811f, 0.11671275f};
    const Floats t = min(abs(x), splat(kReach));
    Floats series = splat(kCoefficients[0]);
    VINOSTREAM_UNROLL
    for (size_t i = 1; i < sizeof kCoefficients / sizeof(float); ++i) series = fma(series, t, splat(kCoefficients[i]));
    return fma(t * (t - kReach), series, max(Floats{}, x));
}

template <class Activate>
void finish_with(const Epilogue parts, size_t size, float* out, Activate activate) {
    along(size, [=](auto at) {
        const auto biased = [at](const float* values, const float* bias) {
            return bias ? at.read(values) + at.read(bias) : at.read(values);
        };
        Floats x = activate(biased(parts.values, parts.bias));
        if (parts.gated) x *= biased(parts.gated, parts.gated_bias);
        if (parts.residual) x += at.read(parts.residual);
        at.write(out, x);
    });
}

/// Calls `visit` with the activation as a function of a vector.
template <auto Gelu = gelu, class Visit>
void with_activation(Activation activation, Visit visit) {
    switch (activation) {
        case Activation::None:
            return visit([](Floats x) { return x; });
        case Activation::Silu:
            return visit([](Floats x) { return times_sigmoid(x, x); });
        case Activation::Gelu:
            return visit([](Floats x) { return Gelu(x); });
        case Activation::GeluTanh:  // 1 + tanh(u) is twice the sigmoid of 2u
            return visit([](Floats x) { return times_sigmoid(x, 1.59576912f * fma(0.044715f * x * x, x, x)); });
        case Activation::Relu:
            return visit([](Floats x) { return max(Floats{}, x); });
        case Activation::Sigmoid:
            return visit([](Floats x) { return times_sigmoid(splat(1), x); });
    }
}

[[gnu::flatten, gnu::noinline]] void finish(const Epilogue& parts, size_t size, float* out) {
    with_activation(parts.activation, [&](auto activate) { finish_with(parts, size, out, activate); });
}

void rotate(float* row, const float* turn, size_t pairs) {
    along(pairs, [=](auto at) {
        const Floats x = at.read(row), y = at.read(row + pairs), cos = at.read(turn), sin = at.read(turn + pairs);
        at.write(row, x * cos - y * sin);
        at.write(row + pairs, y * cos + x * sin);
    });
}

void blend(const float* a, float a_scale, const float* b, float b_scale, size_t size, float* out) {
    along(size, [=](auto at) { at.write(out, fma(at.read(a), splat(a_scale), at.read(b) * b_scale)); });
}

[[gnu::flatten]] void transpose_strip(Strided<const float> source, size_t rows, size_t columns, float* out) {
    along(columns, [&](auto at) {
        for (size_t first = 0; first < kStripRows; first += kLanes) {
            Floats x[kLanes];
            VINOSTREAM_UNROLL
            for (int i = 0; i < kLanes; ++i) x[i] = first + i < rows ? at.read(source[first + i]) : Floats{};
            transpose(x);
            VINOSTREAM_UNROLL
            for (int i = 0; i < kLanes; ++i)
                if (at.offset + i < columns) store(out + (at.offset + i) * kStripRows + first, x[i]);
        }
    });
}

template <Floats (*Load)(const void*)>
void widen_all(const std::uint16_t* narrow, size_t size, float* out) {
    const size_t whole = size / kLanes * kLanes;
    for (size_t i = 0; i < whole; i += kLanes) store(out + i, Load(narrow + i));
    std::uint16_t rest[kLanes] = {};
    __builtin_memcpy(rest, narrow + whole, (size - whole) * sizeof *narrow);
    PartOfVector{whole, size - whole}.write(out, Load(rest));
}

bool all_finite(const float* values, size_t size) {
    Ints damaged{};
    along(size, [&](auto at) { damaged |= (~(Ints)at.read(values) & 0x7f800000) == 0; });
    return sum_of(to_floats(damaged)) == 0;
}

float maximum(const float* values, size_t size) {
    Floats tops = splat(-kInfinity);
    for (; size >= 4 * kLanes; size -= 4 * kLanes, values += 4 * kLanes) {
        const Floats low = max(load(values), load(values + kLanes));
        tops = max(max(low, max(load(values + 2 * kLanes), load(values + 3 * kLanes))), tops);
    }
    along(size, [&](auto at) { tops = max(at.read(values, -kInfinity), tops); });
    return largest_of(tops);
}

size_t argmax(const float* values, size_t size) {
    constexpr size_t kStretch = 512;
    size_t best = 0;
    float top = -kInfinity;
    for (size_t first = 0; first < size; first += kStretch) {
        const float candidate = maximum(values + first, size - first < kStretch ? size - first : kStretch);
        if (candidate > top) top = candidate, best = first;
    }
    while (best + 1 < size && values[best] != top) ++best;
    return best;
}

float exp_shifted(const float* values, size_t size, float shift, float scale, float* out) {
    constexpr size_t kStretch = 1024;  // over a whole vocabulary, a float sum would drop the small terms
    double total = 0;
    for (size_t first = 0; first < size; first += kStretch) {
        Floats sum{};
        along(size - first < kStretch ? size - first : kStretch, [&](auto at) {
            const Floats term = exp((at.read(values + first, -kInfinity) - shift) * scale);
            if (out) at.write(out + first, term);
            sum += term;
        });
        total += sum_of(sum);
    }
    return static_cast<float>(total);
}

}  // namespace
}  // namespace vinostream::kernels
