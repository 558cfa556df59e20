#pragma once

#include "kernels/generic/dot_tile.hpp"
#include "kernels/generic/unpack_weights.hpp"

// The micro-kernel of products with one scale for each row.
namespace vinostream::kernels {
namespace {

constexpr int kDotRows = 6;
/// The sums take three quarters of the registers.
constexpr int kDotStrips = divide_up(kRegisters * 3 / 4 / kDotRows, kStripVectors);

struct Strips {
    const std::byte* data;
    size_t stride;
    size_t count;
};

/// Fetches a slice at an even pace, so that memory is never idle and never waited for.
struct SliceLookahead {
    Strips next;
    const std::byte* due;
    size_t pace;  ///< bytes of each strip, for every 32 columns of a tile
    bool soon;
    /// The places that the tile will be finished to, and its residual, likewise a row at a time.
    const float* rows[2 * kDotRows];
    size_t row_count = 0;

    /// Spreads the first `bytes` of each of these strips over so many `steps`.
    void start(Strips strips, size_t bytes, size_t steps) {
        next = strips;
        due = strips.data;
        pace = divide_up(bytes, steps);
    }

    void add_rows(Strided<const float> source, size_t begin, size_t end, size_t left) {
        for (size_t row = begin; source.data && row < end; ++row) rows[row_count++] = source[row] + left;
    }

    void advance(const std::byte*, size_t) {
        if (row_count) prefetch(rows[--row_count], kDotStrips * kStripRows);
        for (due += pace; next.data < due; next.data += kCacheLine) {
            const std::byte* line = next.data;
            for (size_t strip = 0; strip < next.count; ++strip, line += next.stride)
                soon ? __builtin_prefetch(line, 0, 3) : __builtin_prefetch(line, 0, 2);
        }
    }
};

/// Fetches what lies `Distance` bytes past the weights being read, or with 0 leaves that to the CPU. It has no state:
/// even an idle `SliceLookahead` costs one row up to a tenth of its speed.
template <size_t Distance>
struct StreamLookahead {
    void advance(const std::byte* weights, size_t bytes) {
        VINOSTREAM_UNROLL
        for (size_t i = 0; Distance > 0 && i < bytes; i += kCacheLine) __builtin_prefetch(weights + Distance + i, 0, 3);
    }
};

/// Adds a slice to the sums of a tile, which start from 0 if it is the `first`.
template <Format format, int Rows, int TileStrips>
[[gnu::noinline, gnu::flatten]] void sum_tile(Strided<const std::byte> activations, Strided<const std::byte> weights,
                                              size_t columns, bool first, auto& lookahead, Ints* sums) {
    constexpr int kVectors = TileStrips * kStripVectors, kRowVectors = kDotStrips * kStripVectors;
    constexpr size_t kStepBytes = group_bytes(format) * kInt4Columns / kGroupColumns;
    DotTile<Rows, kVectors> tile;
    RowCursor<Rows> rows(activations);
    RowCursor<TileStrips> strips(weights);
    tile.each([&](int row, int v, Ints& sum) { sum = first ? Ints{} : sums[row * kRowVectors + v]; });
    for (; columns > 0; columns -= kInt4Columns, rows.advance(kInt4Columns), strips.advance(kStepBytes)) {
        lookahead.advance(strips[0], kStepBytes);
        if constexpr (format == Format::Int8) {
            VINOSTREAM_UNROLL
            for (int i = 0; i < 8; ++i)
                tile.add(
                    [&](int v) {
                        return strips[v / kStripVectors] + i * kLineBytes + v % kStripVectors * kVectorBytes;
                    },
                    [&](int row) { return rows[row] + 4 * i; });
        } else {
            VINOSTREAM_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                const GridBytes bytes(strips[v / kStripVectors], v % kStripVectors);
                VINOSTREAM_UNROLL
                for (int i = 0; i < 8; ++i) {
                    VINOSTREAM_UNROLL
                    for (int row = 0; row < Rows; ++row)
                        tile.sums[row][v] = dot(tile.sums[row][v], bytes[i], splat_bytes(rows[row] + 4 * i));
                }
            }
        }
    }
    tile.each([&](int row, int v, Ints& sum) { sums[row * kRowVectors + v] = sum; });
}

template <Format format, int MostRows>
void sum_rows(Strided<const std::byte> rows, size_t count, Strips strips, size_t columns, bool first,
              SliceLookahead& lookahead, Ints* sums) {
    with_count<MostRows>(count, [&](auto height) {
        with_count<kDotStrips>(strips.count, [&](auto width) {
            sum_tile<format, height.value, width.value>(rows, {strips.data, strips.stride}, columns, first, lookahead,
                                                        sums);
        });
    });
}

}  // namespace
}  // namespace vinostream::kernels
