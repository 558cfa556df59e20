#pragma once

#include "kernels/generic/vectors.hpp"

// Direct 1-D convolution in f32, over rows of channels.
namespace vinostream::kernels {
namespace {

/// A tile's sums take three quarters of the registers.
constexpr size_t kFilterPanel = 2 * kLanes;
constexpr int kFilterTileRows = kRegisters * 3 / 8;
static_assert(kFilterTileRows <= kConv1dRows);

/// `sin(pi x)`, but for its sign, to within 1e-7.
Floats unsigned_sin_pi(Floats x) {
    const Floats rest = x - ((x + kRounder) - kRounder), square = rest * rest;
    constexpr float kTaylor[] = {0.0821458866f, -0.599264529f, 2.55016404f, -5.16771278f, 3.14159265f};
    Floats series = splat(-0.00737043095f);
    VINOSTREAM_UNROLL
    for (const float coefficient : kTaylor) series = fma(series, square, splat(coefficient));
    return series * rest;
}

template <class At>
[[gnu::always_inline]] inline Floats preactivated(const Preactivation& how, const float* row, At at) {
    const Floats x = how.scale ? fma(at.read(row), at.read(how.scale), at.read(how.shift)) : at.read(row);
    if (!how.frequency) return max(x, x * how.slope);
    const Floats wave = unsigned_sin_pi(x * at.read(how.frequency));
    return fma(wave * wave, at.read(how.amplitude), x);
}

/// Copies the input to `[group, row, kFilterInputs]`, activated and padded. A tile then finds all its rows at constant
/// offsets from one pointer, and has no edge to look out for.
void stage_input(const Filter& filter, const Conv1d& work, size_t rows) {
    const Preactivation how = work.preactivation;
    for (size_t row = 0; row < rows; ++row) {
        const bool is_real = row >= work.padding && row - work.padding < work.input_rows;
        const auto stage = [&](size_t column, Floats x) {
            store(work.scratch + (column / kFilterInputs * rows + row) * kFilterInputs + column % kFilterInputs, x);
        };
        size_t column = 0;
        if (is_real) {
            const float* source = work.input[row - work.padding];
            along(filter.inputs, [&](auto at) { stage(at.offset, preactivated(how, source, at)); });
            column = round_up(filter.inputs, kLanes);
        }
        for (; column < round_up(filter.inputs, kFilterInputs); column += kLanes) stage(column, Floats{});
    }
}

template <int Rows>
[[gnu::noinline]] void conv1d_tile(const Filter& filter, const float* weights, const float* staged, size_t staged_rows,
                                   float* out) {
    Floats low[Rows] = {}, high[Rows] = {};
    for (size_t group = 0; group < divide_up(filter.inputs, kFilterInputs); ++group) {
        for (size_t tap = 0; tap < filter.taps; ++tap) {
            const float* x = staged + (group * staged_rows + tap * filter.dilation) * kFilterInputs;
            for (const float* end = x + kFilterInputs; x < end; ++x, weights += kFilterPanel) {
                __builtin_prefetch(weights + 16 * kFilterPanel);
                const Floats low_weights = load(weights), high_weights = load(weights + kLanes);
                VINOSTREAM_UNROLL
                for (int row = 0; row < Rows; ++row) {
                    const Floats value = splat(x[row * kFilterInputs]);
                    low[row] = fma(value, low_weights, low[row]);
                    high[row] = fma(value, high_weights, high[row]);
                }
            }
        }
    }
    VINOSTREAM_UNROLL
    for (int row = 0; row < Rows; ++row) {
        store(out + row * kFilterPanel, low[row]);
        store(out + row * kFilterPanel + kLanes, high[row]);
    }
}

/// For a filter with one output, where a tile would waste all but one lane.
void conv1d_to_one(const Filter& filter, const Conv1d& work, size_t staged_rows, float* sums, size_t top, size_t rows) {
    Floats lanes[kFilterTileRows] = {};
    const auto* weights = static_cast<const float*>(filter.weights);
    for (size_t group = 0; group < divide_up(filter.inputs, kFilterInputs); ++group) {
        for (size_t tap = 0; tap < filter.taps; ++tap) {
            const float* x = work.scratch + (group * staged_rows + top + tap * filter.dilation) * kFilterInputs;
            for (size_t i = 0; i < kFilterInputs; i += kLanes, weights += kLanes) {
                VINOSTREAM_UNROLL
                for (int row = 0; row < kFilterTileRows; ++row)
                    lanes[row] = fma(load(x + row * kFilterInputs + i), load(weights), lanes[row]);
            }
        }
    }
    for (size_t row = 0; row < rows; ++row) sums[row * kFilterPanel] = sum_of(lanes[row]);
}

void conv1d(const Filter& filter, const Conv1d& work) {
    constexpr int kThird = kFilterTileRows / 3;
    const size_t staged_rows = round_up(work.rows, kFilterTileRows) + (filter.taps - 1) * filter.dilation;
    stage_input(filter, work, staged_rows);
    for (size_t first = work.begin; first < work.end; first += kFilterPanel) {
        const float* weights =
            static_cast<const float*>(filter.weights) + first * round_up(filter.inputs, kFilterInputs) * filter.taps;
        for (size_t top = 0; top < work.rows; top += kFilterTileRows) {
            const size_t rows = least(work.rows - top, kFilterTileRows);
            alignas(kCacheLine) float sums[kFilterTileRows * kFilterPanel];
            if (work.end == 1)
                conv1d_to_one(filter, work, staged_rows, sums, top, rows);
            else
                with_count<3>(divide_up(rows, kThird), [&](auto thirds) {
                    conv1d_tile<thirds.value * kThird>(filter, weights, work.scratch + top * kFilterInputs, staged_rows,
                                                       sums);
                });
            along(least(work.end - first, kFilterPanel), [&, out = work.out](auto at) {
                const Floats bias = at.read(filter.bias + first);
                const Strided<const float> one = work.addends[0], other = work.addends[1];
                for (size_t row = 0; row < rows; ++row) {
                    Floats y = at.read(sums + row * kFilterPanel) + bias;
                    if (one.data) y += at.read(one[top + row] + first);
                    if (other.data) y += at.read(other[top + row] + first);
                    at.write(out[top + row] + first, y);
                }
            });
        }
    }
}

void column_moments(Strided<const float> values, size_t rows, size_t columns, float* means, float* squares) {
    along(columns, [=](auto at) {
        // Counting from the first row keeps a large mean from swamping the squares.
        const Floats origin = at.read(values[0]);
        Floats sum{}, sum_of_squares{};
        for (size_t row = 1; row < rows; ++row) {
            const Floats x = at.read(values[row]) - origin;
            sum += x;
            sum_of_squares = fma(x, x, sum_of_squares);
        }
        const Floats mean = sum / static_cast<float>(rows);
        at.write(means, origin + mean);
        at.write(squares, max(sum_of_squares - sum * mean, Floats{}));
    });
}

void gated_tanh(const float* values, const float* gates, size_t size, float* out) {
    along(size, [=](auto at) {
        // The bounds keep the denominator finite.
        const Floats decay = exp(-2 * clamp(at.read(values), -15, 15));
        const Floats gate = gates ? 1 + exp(-max(at.read(gates), splat(-40))) : splat(1);
        at.write(out, (1 - decay) / ((1 + decay) * gate));
    });
}

}  // namespace
}  // namespace vinostream::kernels
