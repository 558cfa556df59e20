#pragma once

#include "kernels/generic/layout.hpp"

// Quantising a strip. A lane is a row of the matrix throughout, so nothing here crosses lanes.
namespace vinostream::kernels {
namespace {

Floats column(const float* transposed, size_t index) {
    return load(transposed + index * kStripRows);
}

Floats reciprocal_or_zero(Floats x) {
    return x > 1e-30f ? 1 / x : Floats{};
}

template <class T>
void store_as(std::byte* out, Ints values) {
    for (int lane = 0; lane < kLanes; ++lane) store(out + lane * sizeof(T), static_cast<T>(values[lane]));
}

/// Four columns, as bytes.
Ints round_line(const float* transposed, Floats inverse, int offset) {
    Ints integers[4];
    VINOSTREAM_UNROLL
    for (int i = 0; i < 4; ++i) integers[i] = nearest(column(transposed, i) * inverse) + offset;
    return join_bytes(integers);
}

/// Half a group, as the nibbles that `level_of` gives.
template <class LevelOf>
void store_nibbles(const float* transposed, LevelOf level_of, std::byte* out) {
    for (size_t line = 0; line < kInt4Columns / 8; ++line) {
        Ints nibbles{};
        VINOSTREAM_UNROLL
        for (int i = 0; i < 8; ++i)
            nibbles |= nearest(level_of(column(transposed, 8 * line + i))) << (i % 4 * 8 + i / 4 * 4);
        store(out + line * kLineBytes, nibbles);
    }
}

Floats int8_scale(const float* transposed) {
    Floats largest = splat(kSmallestPeak), squares[2] = {};
    VINOSTREAM_UNROLL
    for (size_t i = 0; i < kGroupColumns; ++i) {
        const Floats weight = column(transposed, i);
        largest = max(largest, abs(weight));
        squares[i / 2 % 2] = fma(weight, weight, squares[i / 2 % 2]);
    }
    return max(largest / kInt8Reach, sqrt(max(squares[0], squares[1])) / kInt8Length);
}

void pack_int8(const float* transposed, size_t columns, size_t vector, std::byte* strip) {
    for (size_t first = 0; first < columns; first += kGroupColumns, strip += group_bytes(Format::Int8Keys)) {
        const Ints scale = ((Ints)int8_scale(transposed + first * kStripRows) + 0xffff) >> 16;  // rounded up
        store_as<std::uint16_t>(strip + vector * kVectorBytes / 2, scale);
        const Floats inverse = 1 / (Floats)(scale << 16);
        for (size_t line = 0; line < kGroupColumns / 4; ++line) {
            store(strip + kInt8ScaleBytes + line * kLineBytes + vector * kVectorBytes,
                  round_line(transposed + (first + 4 * line) * kStripRows, inverse, kInt8Offset));
        }
    }
}

/// The 16 values that half a group can take: `(level - zero / 16) * step`.
struct Levels {
    Floats step;
    Floats zero;

    Floats level_of(Floats weight) const {
        return to_floats(nearest(clamp(fma(weight, reciprocal_or_zero(step), zero / kInt4ZeroUnits), 0, 15)));
    }
};

struct Extent {
    Floats low{};
    Floats high{};
};

Extent extent_of(const float* transposed) {
    Extent extent;
    for (size_t i = 0; i < kInt4Columns; ++i) {
        extent.low = min(extent.low, column(transposed, i));
        extent.high = max(extent.high, column(transposed, i));
    }
    return extent;
}

/// Rounds the weights to `start`, then fits the levels to them by least squares, as far as two bytes can say.
Levels refit(const float* transposed, const Levels& start, Floats row_scale) {
    Floats levels{}, squares{}, weights{}, products{};
    for (size_t i = 0; i < kInt4Columns; ++i) {
        const Floats weight = column(transposed, i), level = start.level_of(weight);
        levels += level;
        squares = fma(level, level, squares);
        weights += weight;
        products = fma(level, weight, products);
    }
    constexpr float n = kInt4Columns;
    const Floats slope = (n * products - levels * weights) * reciprocal_or_zero(n * squares - levels * levels);
    const Floats wanted = slope > 0 ? slope : start.step;
    const Floats step = to_floats(nearest(clamp(wanted * reciprocal_or_zero(row_scale), 1, 255))) * row_scale;
    const Floats zero = (levels - weights * reciprocal_or_zero(step)) * (kInt4ZeroUnits / n);
    return {step, to_floats(nearest(clamp(zero, 0, 255)))};
}

Floats squared_error(const float* transposed, const Levels& levels) {
    Floats sum{};
    for (size_t i = 0; i < kInt4Columns; ++i) {
        const Floats weight = column(transposed, i);
        const Floats error = (levels.level_of(weight) - levels.zero / kInt4ZeroUnits) * levels.step - weight;
        sum = fma(error, error, sum);
    }
    return sum;
}

/// The error has many local minima, so the fit starts from several ways to stretch or clip either end.
Levels search_levels(const float* transposed, Floats row_scale) {
    constexpr float kStretches[] = {1.06f, 1.f, 0.94f, 0.88f};
    const Extent extent = extent_of(transposed);
    Levels best{};
    Floats least = splat(kInfinity);
    for (const float low : kStretches) {
        for (const float high : kStretches) {
            const Floats step = (extent.high * high - extent.low * low) / 15;
            const Floats zero = -kInt4ZeroUnits * low * extent.low * reciprocal_or_zero(step);
            const Levels levels = refit(transposed, {step, zero}, row_scale);
            const Floats error = squared_error(transposed, levels);
            best = {error < least ? levels.step : best.step, error < least ? levels.zero : best.zero};
            least = min(error, least);
        }
    }
    return best;
}

void pack_int4(const float* transposed, size_t columns, size_t vector, std::byte* strip) {
    const float* end = transposed + columns * kStripRows;
    Floats row_scale{};
    for (const float* part = transposed; part < end; part += kInt4Columns * kStripRows) {
        const Extent extent = extent_of(part);
        row_scale = max(row_scale, (extent.high - extent.low) / (15 * 240));  // the fit may widen a step to 255
    }
    for (const float* part = transposed; part < end; part += kInt4Columns * kStripRows, strip += kInt4Bytes) {
        const Levels levels = search_levels(part, row_scale);
        store_as<std::uint8_t>(strip + vector * kLanes, nearest(levels.step * reciprocal_or_zero(row_scale)));
        store_as<std::uint8_t>(strip + kStripRows + vector * kLanes, nearest(levels.zero));
        store_nibbles(
            part, [&](Floats weight) { return levels.level_of(weight); },
            strip + 2 * kStripRows + vector * kVectorBytes);
    }
    store(strip + vector * kVectorBytes, row_scale);
}

/// The scale at which a row's peak is 127.
Floats byte_scale(const float* transposed, size_t columns) {
    Floats even = splat(kSmallestPeak), odd = even;
    for (size_t i = 0; i < columns; i += 2) {
        even = max(abs(column(transposed, i)), even);
        odd = max(abs(column(transposed, i + 1)), odd);
    }
    return max(even, odd) / 127;
}

void pack_bytes(const float* transposed, size_t columns, size_t vector, std::byte* strip) {
    const Floats scale = byte_scale(transposed, columns), inverse = 1 / scale;
    for (size_t first = 0; first < columns; first += 4, strip += kLineBytes)
        store(strip + vector * kVectorBytes, round_line(transposed + first * kStripRows, inverse, kByteOffset));
    store(strip + vector * kVectorBytes, scale);
}

/// A grid's levels, for weights in the units of its bytes.
Levels levels_of(const Grid& grid) {
    return {to_floats(grid.step), to_floats(128 - grid.base) / to_floats(grid.step) * kInt4ZeroUnits};
}

/// Tries the steps around that which reaches all weights, each at the places around their middle.
Ints search_grids(const float* transposed) {
    const Extent extent = extent_of(transposed);
    const Floats middle = (extent.high + extent.low) / 2, reach = (extent.high - extent.low) / 2;
    const Floats widest = clamp((reach + max(abs(middle) - 21, Floats{})) / 7.5f + 0.8f, 5, 17);  // a grid shifts by 21
    Ints best{};
    Floats least = splat(kInfinity);
    for (int narrower = 0; narrower < 4; ++narrower) {
        const Ints narrowing = 17 - nearest(widest) + narrower;
        const Grid lowest(narrowing << 4);
        // Both ends of a grid must be bytes.
        const Ints first = __builtin_convertvector(max(to_floats(2 - lowest.base) / 3, Floats{}), Ints);
        const Ints last =
            __builtin_convertvector(min(to_floats(255 - 15 * lowest.step - lowest.base) / 3, splat(15)), Ints);
        const Ints centre =
            nearest(clamp((middle + to_floats(128 - lowest.base) - 7.5f * to_floats(lowest.step)) / 3, 3, 12));
        for (int shift = -3; shift <= 3; ++shift) {
            const Ints name =
                narrowing << 4 | nearest(min(max(to_floats(centre + shift), to_floats(first)), to_floats(last)));
            const Floats error = squared_error(transposed, levels_of(Grid(name)));
            best = error < least ? name : best;
            least = min(error, least);
        }
    }
    return best;
}

void pack_grids(float* transposed, size_t columns, size_t vector, std::byte* strip) {
    const Floats scale = byte_scale(transposed, columns), inverse = 1 / scale;
    for (size_t i = 0; i < columns; ++i) store(transposed + i * kStripRows, column(transposed, i) * inverse);
    for (size_t first = 0; first < columns; first += kInt4Columns, strip += kGridBytes) {
        const float* part = transposed + first * kStripRows;
        const Ints name = search_grids(part);
        const Levels levels = levels_of(Grid(name));
        store_as<std::uint8_t>(strip + vector * kLanes, name);
        store_nibbles(
            part, [&](Floats weight) { return levels.level_of(weight); }, strip + kStripRows + vector * kVectorBytes);
    }
    store(strip + vector * kVectorBytes, scale);
}

/// Applied twice, the transform multiplies by 64. The weights take the whole correction.
void turn_groups(float* transposed, size_t columns) {
    for (size_t first = 0; first < columns; first += kGroupColumns, transposed += kGroupColumns * kStripRows) {
        // As 8 by 8, which fits the registers: along the runs of eight columns, and then across them.
        for (size_t step = 1; step <= 8; step *= 8) {
            for (size_t run = 0; run < 8; ++run) {
                float* start = transposed + run * (8 / step) * kStripRows;
                Floats x[8];
                VINOSTREAM_UNROLL
                for (size_t i = 0; i < 8; ++i) x[i] = column(start, i * step) * 0.125f;
                hadamard<8>(x);
                VINOSTREAM_UNROLL
                for (size_t i = 0; i < 8; ++i) store(start + i * step * kStripRows, x[i]);
            }
        }
    }
}

void pack_strip(Format format, float* transposed, size_t columns, std::byte* strip) {
    columns = round_up(columns, kGroupColumns);
    if (format == Format::F32) {
        __builtin_memcpy(strip, transposed, columns * kLineBytes);
        return;
    }
    for (size_t vector = 0; vector < kStripVectors; ++vector, transposed += kLanes) {
        if (format != Format::Int8Values) turn_groups(transposed, columns);
        if (format == Format::Int4)
            kDotProducts ? pack_grids(transposed, columns, vector, strip)
                         : pack_int4(transposed, columns, vector, strip);
        else if (scaled_by_row(format))
            pack_bytes(transposed, columns, vector, strip);
        else
            pack_int8(transposed, columns, vector, strip);
    }
}

}  // namespace
}  // namespace vinostream::kernels
