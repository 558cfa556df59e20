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
    for (size_t first = 0; first < columns; first += kGroupColumns, strip += group_bytes(Format::Int8)) {
        const Ints scale = ((Ints)int8_scale(transposed + first * kStripRows) + 0xffff) >> 16;  // rounded up
        store_as<std::uint16_t>(strip + vector * kVectorBytes / 2, scale);
        const Floats inverse = 1 / (Floats)(scale << 16);
        for (size_t line = 0; line < kGroupColumns / 4; ++line) {
            Ints bytes{};
            for (int i = 0; i < 4; ++i)
                bytes |= (nearest(column(transposed, first + 4 * line + i) * inverse) + kInt8Reach) << (8 * i);
            store(strip + kInt8ScaleBytes + line * kLineBytes + vector * kVectorBytes, bytes);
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
        for (size_t line = 0; line < kInt4Columns / 8; ++line) {
            Ints nibbles{};
            for (int i = 0; i < 8; ++i)
                nibbles |= nearest(levels.level_of(column(part, 8 * line + i))) << (i % 4 * 8 + i / 4 * 4);
            store(strip + 2 * kStripRows + line * kLineBytes + vector * kVectorBytes, nibbles);
        }
    }
    store(strip + vector * kVectorBytes, row_scale);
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
            pack_int4(transposed, columns, vector, strip);
        else
            pack_int8(transposed, columns, vector, strip);
    }
}

}  // namespace
}  // namespace vinostream::kernels
