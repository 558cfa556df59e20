#pragma once

#include "kernels/generic/conv1d.hpp"
#include "kernels/generic/dot_tile.hpp"
#include "kernels/generic/pack_activations.hpp"

// Direct 1-D convolution in integers. All taps add to one sum, so the rows of a block must share a scale. Two things
// make up for that, neither of which changes the product: both sides are turned by a Hadamard matrix, and each channel
// is counted from the middle of its range in the block. Those centres go through the filter as one more row.
//
//   a panel        a scale for each output, and `[group, tap, step, output, 4]`
//   staged input   two scales on a cache line, and `[group, centres and then the rows, kGroupColumns]`
//
// Where `dot` wants one side unsigned, the inputs have 128 added. So a run of steps follows one more, which holds where
// its sums must start to make up for that. With a dot product all steps are one run. Without, sums have 16 bits, and a
// run is one group and tap.
namespace vinostream::kernels {
namespace {

constexpr int kInputOffset = kSignedWeights ? 0 : 128;
constexpr int kQuantizedRows = 6, kQuantizedVectors = kRegisters / 8;
constexpr size_t kQuantizedPanel = kQuantizedVectors * kLanes, kStepBytes = 4 * kQuantizedPanel;
constexpr size_t kGroupSteps = kGroupColumns / 4;
/// Of half a group. A sum is at most their product, and fits 16 bits though rounding adds up to 3 to each.
constexpr float kLongestWeights = 147, kLongestInputs = 214;

size_t groups_of(const Filter& filter) {
    return divide_up(filter.inputs, kGroupColumns);
}

size_t staged_group_bytes(const Filter& filter, size_t rows) {
    return (1 + round_up(rows, kQuantizedRows) + (filter.taps - 1) * filter.dilation) * kGroupColumns;
}

size_t quantized_staged_bytes(const Filter& filter, size_t rows) {
    return kCacheLine + groups_of(filter) * staged_group_bytes(filter, rows);
}

size_t quantized_panel_bytes(const Filter& filter) {
    const size_t count = groups_of(filter) * filter.taps;
    return kStepBytes * (1 + count * kGroupSteps + (kDotProducts ? 1 : count));
}

/// The squared lengths of the two halves that `dot` keeps apart, for a group that `value(v)` gives vector by vector.
template <class Value>
[[gnu::always_inline]] inline Floats half_squares(Value value) {
    Floats group[kGroupVectors];
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) group[v] = value(v);
    return sum_halves(squares_of(group));
}

/// Rounds such a group.
template <class Value>
[[gnu::always_inline]] inline void store_rounded(std::byte* out, int offset, Value value) {
    Ints rounded[kGroupVectors];
    VINOSTREAM_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) rounded[v] = nearest(value(v));
    store_group(out, rounded);
    for (size_t i = 0; offset && i < kGroupColumns; i += sizeof(Bytes)) store(out + i, load<Bytes>(out + i) ^ 128);
}

/// Turns an output's weights, and gives their scale.
float turn_weights(float* weights, size_t size) {
    Floats turned[kGroupVectors], scales{};
    for (size_t i = 0; i < size; i += kGroupColumns) {
        load_turned(weights + i, turned);
        __builtin_memcpy(weights + i, turned, sizeof turned);
        scales = max(scales, peaks_of<kGroupVectors>(turned) / 127);
        if constexpr (kDotProducts) continue;
        scales = max(scales, sqrt(half_squares([&](int v) { return turned[v]; })) / kLongestWeights);
        for (const Floats x : turned)
            scales = max(scales, (abs(x) + abs(partners(x, 1))) / 127);  // or a pair saturates
    }
    return largest_of(scales);
}

void pack_quantized_panel(const Filter& filter, float* weights, std::byte* out) {
    const size_t groups = groups_of(filter), size = filter.taps * groups * kGroupColumns;
    for (size_t output = 0; output < kQuantizedPanel; ++output, weights += size, out += 4) {
        const float scale = turn_weights(weights, size), inverse = 1 / scale;
        store(out, scale / kGroupColumns);  // each turn lengthens its side 8 times
        std::byte *step = out + kStepBytes, *start = nullptr;
        std::int32_t starts[2] = {};
        for (size_t i = 0; i < groups * filter.taps; ++i) {
            if (i == 0 || !kDotProducts) start = step, step += kStepBytes, starts[0] = starts[1] = 0;
            const float* group = weights + (i % filter.taps * groups + i / filter.taps) * kGroupColumns;
            std::byte bytes[kGroupColumns];
            store_rounded(bytes, 0, [&](int v) { return load(group + v * kLanes) * inverse; });
            for (size_t at = 0; at < kGroupColumns; at += 4, step += kStepBytes) {
                __builtin_memcpy(step, bytes + at, 4);
                for (size_t j = 0; j < 4; ++j) starts[j / 2] -= kInputOffset * static_cast<std::int8_t>(bytes[at + j]);
            }
            const std::int16_t halves[] = {static_cast<std::int16_t>(starts[0]), static_cast<std::int16_t>(starts[1])};
            store(start, kDotProducts ? starts[0] + starts[1] : load<std::int32_t>(halves));
        }
    }
}

/// Leaves a group's rows in `out`, activated, padded and turned, after a row of their centres. Gives their reach from
/// those.
[[gnu::flatten]] Floats turn_group(const Filter& filter, const Conv1d& work, size_t column, size_t rows, float* out) {
    const Preactivation how = work.preactivation;
    Floats low[kGroupVectors], high[kGroupVectors], reach{};
    for (int v = 0; v < kGroupVectors; ++v) low[v] = splat(kInfinity), high[v] = splat(-kInfinity);
    for (size_t row = 0; row < rows; ++row) {
        alignas(kCacheLine) float values[kGroupColumns];
        const bool is_real = row >= work.padding && row - work.padding < work.input_rows;
        if (is_real && column + kGroupColumns <= filter.inputs) {
            const float* source = work.input[row - work.padding];
            prefetch(source + 8 * work.input.stride + column, kGroupColumns);
            VINOSTREAM_UNROLL
            for (int v = 0; v < kGroupVectors; ++v)
                store(values + v * kLanes, preactivated(how, source, WholeVector{column + v * kLanes}));
        } else {
            for (size_t i = 0; i < kGroupColumns; i += kLanes) {
                const bool is_inside = is_real && column + i < filter.inputs;
                const PartOfVector at{column + i, is_inside ? least(filter.inputs - column - i, kLanes) : 0};
                store(values + i, is_inside ? preactivated(how, work.input[row - work.padding], at) : Floats{});
            }
        }
        Floats turned[kGroupVectors];
        load_turned(values, turned);
        VINOSTREAM_UNROLL
        for (int v = 0; v < kGroupVectors; ++v) {
            low[v] = min(low[v], turned[v]);
            high[v] = max(high[v], turned[v]);
            store(out + (1 + row) * kGroupColumns + v * kLanes, turned[v]);
        }
    }
    for (int v = 0; v < kGroupVectors; ++v) {
        store(out + v * kLanes, (low[v] + high[v]) / 2);
        reach = max(reach, (high[v] - low[v]) / 2);
    }
    return reach;
}

void stage_quantized(const Filter& filter, const Conv1d& work, std::byte* staged) {
    const size_t rows = work.rows + (filter.taps - 1) * filter.dilation, group_floats = (1 + rows) * kGroupColumns;
    Floats scales = splat(kSmallestPeak), centre_scales = splat(kSmallestPeak), squares{};
    for (size_t group = 0; group < groups_of(filter); ++group) {
        float* turned = work.scratch + group * group_floats;
        const auto centre = [=](int v) { return load(turned + v * kLanes); };
        scales = max(scales, turn_group(filter, work, group * kGroupColumns, rows, turned) / 127);
        for (int v = 0; v < kGroupVectors; ++v) centre_scales = max(centre_scales, abs(centre(v)) / 127);
        if constexpr (kDotProducts) continue;
        centre_scales = max(centre_scales, sqrt(half_squares(centre)) / kLongestInputs);
        for (const float* row = turned + kGroupColumns; row < turned + group_floats; row += kGroupColumns)
            squares = max(squares, half_squares([=](int v) { return load(row + v * kLanes) - centre(v); }));
    }
    // The centres are rounded too, which moves each by up to half a step, and half a group by less than three.
    const float centre_scale = largest_of(centre_scales);
    scales += centre_scale / 2 / 127;
    if constexpr (!kDotProducts) scales = max(scales, (sqrt(squares) + 3 * centre_scale) / kLongestInputs);
    const float scale = largest_of(scales), inverse = 1 / scale;
    store(staged, scale);
    store(staged + sizeof scale, centre_scale);
    for (size_t group = 0; group < groups_of(filter); ++group) {
        const float* turned = work.scratch + group * group_floats;
        std::byte* out = staged + kCacheLine + group * staged_group_bytes(filter, work.rows);
        Floats shifts[kGroupVectors];
        store_rounded(out, kInputOffset, [&](int v) {
            const Floats centre = to_floats(nearest(load(turned + v * kLanes) / centre_scale));
            shifts[v] = centre * (-centre_scale * inverse);
            return centre;
        });
        for (size_t row = 1; row <= rows; ++row)
            store_rounded(out + row * kGroupColumns, kInputOffset, [&](int v) {
                return fma(load(turned + row * kGroupColumns + v * kLanes), splat(inverse), shifts[v]);
            });
    }
}

constexpr size_t kStepsPerFetch = 4;

/// The integer sums of some rows for a panel. `x` is the first row's first tap, and the taps lie `tap_bytes` apart.
/// Meanwhile it fetches lines from `ahead` on.
template <int Rows>
[[gnu::noinline]] void quantized_tile(const Filter& filter, const std::byte* panel, const std::byte* x,
                                      size_t group_bytes, size_t tap_bytes, const std::byte* ahead, Ints* out) {
    DotTile<Rows, kQuantizedVectors> tile;
    const std::byte* weights = panel + kStepBytes;
    const auto start_run = [&] {
        tile.each([&](int, int v, Ints& sum) { sum = load<Ints>(weights + v * sizeof(Ints)); });
        weights += kStepBytes;
    };
    kDotProducts ? start_run() : tile.each([&](int row, int v, Ints&) { out[row * kQuantizedVectors + v] = Ints{}; });
    for (size_t group = 0, groups = groups_of(filter), taps = filter.taps; group < groups; ++group) {
        for (size_t tap = 0; tap < taps; ++tap) {
            if constexpr (!kDotProducts) start_run();
            const std::byte* step = x + group * group_bytes + tap * tap_bytes;
            for (const std::byte* end = step + kGroupColumns; step < end; ahead += kCacheLine) {
                __builtin_prefetch(ahead, 0, 2);
                VINOSTREAM_UNROLL
                for (size_t i = 0; i < kStepsPerFetch; ++i, step += 4, weights += kStepBytes) {
                    Ints loaded[kQuantizedVectors];
                    VINOSTREAM_UNROLL
                    for (int v = 0; v < kQuantizedVectors; ++v) loaded[v] = load<Ints>(weights + v * sizeof(Ints));
                    tile.each([&](int row, int v, Ints& sum) {
                        sum = dot(sum, splat_bytes(step + row * kGroupColumns), loaded[v]);
                    });
                }
            }
            if constexpr (!kDotProducts)
                tile.each([&](int row, int v, Ints& sum) { out[row * kQuantizedVectors + v] += widen(sum); });
        }
    }
    if constexpr (kDotProducts) tile.each([&](int row, int v, Ints& sum) { out[row * kQuantizedVectors + v] = sum; });
}

void multiply_quantized(const Filter& filter, const Conv1d& work, const std::byte* staged) {
    const size_t panel_bytes = quantized_panel_bytes(filter), group_bytes = staged_group_bytes(filter, work.rows);
    const size_t first = work.begin, outputs = work.end - first;
    const std::byte* panel = static_cast<const std::byte*>(filter.weights) + first / kQuantizedPanel * panel_bytes;
    const std::byte* centres = staged + kCacheLine;

    Ints sums[kQuantizedRows * kQuantizedVectors];
    Floats scales[kQuantizedVectors], biases[kQuantizedVectors];
    quantized_tile<1>(filter, panel, centres, group_bytes, 0, panel, sums);
    along(outputs, [&](auto at) {
        const size_t v = at.offset / kLanes;
        const Floats scale = load(panel + v * sizeof(Floats));
        scales[v] = scale * load<float>(staged);
        biases[v] = fma(to_floats(sums[v]), scale * load<float>(staged + 4), at.read(filter.bias + first));
    });

    // The next panel, which a thread often takes next, is fetched a share with each tile.
    constexpr size_t kShares = kStepsPerFetch * kStepBytes / kCacheLine;
    const Strided<const float> one = work.addends[0], other = work.addends[1];
    const Strided<float> out = work.out;
    for (size_t top = 0; top < work.rows; top += kQuantizedRows) {
        const size_t rows = least(work.rows - top, kQuantizedRows), share = least(top / kQuantizedRows, kShares - 1);
        for (size_t row = top; row < top + rows; ++row) {
            prefetch(out[row] + first, outputs);
            if (one.data) prefetch(one[row] + first, outputs);
            if (other.data) prefetch(other[row] + first, outputs);
        }
        quantized_tile<kQuantizedRows>(filter, panel, centres + (1 + top) * kGroupColumns, group_bytes,
                                       filter.dilation * kGroupColumns,
                                       panel + panel_bytes + share * panel_bytes / kShares, sums);
        along(outputs, [&](auto at) {
            const size_t v = at.offset / kLanes;
            for (size_t row = 0; row < rows; ++row) {
                Floats y = fma(to_floats(sums[row * kQuantizedVectors + v]), scales[v], biases[v]);
                if (one.data) y += at.read(one[top + row] + first);
                if (other.data) y += at.read(other[top + row] + first);
                at.write(out[top + row] + first, y);
            }
        });
    }
}

}  // namespace
}  // namespace vinostream::kernels
