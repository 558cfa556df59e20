#pragma once

#include "kernels/generic/layout.hpp"
#include "kernels/generic/rows.hpp"

// Products of floats, and of integers with a scale for each group. They go a tile of a few rows by a few strips at a
// time, whose sums stay in registers.
namespace vinostream::kernels {
namespace {

/// Fetches the next strips while these are multiplied, a little with every group, so that memory is never idle and
/// never waited for.
struct Lookahead {
    const std::byte* next;
    size_t lines_per_group;

    void advance() {
        for (size_t line = 0; line < lines_per_group; ++line, next += kCacheLine) __builtin_prefetch(next, 0, 2);
    }
};

template <int Rows, int Strips>
struct Tile {
    static constexpr int kVectors = Strips * kStripVectors;

    const std::byte* activations;
    size_t row_bytes;
    size_t columns;
    const std::byte* weights;  ///< moves along the first strip
    size_t strip_bytes;
    size_t spacing;  ///< from one of the tile's strips to the next, in strips
    Floats totals[Rows][kVectors] = {};

    /// Where vector `v` finds its lanes of a field that has `lane_bytes` for each row of a strip.
    const std::byte* field(int v, size_t offset, size_t lane_bytes = sizeof(float)) const {
        return weights + v / kStripVectors * spacing * strip_bytes + offset + v % kStripVectors * kLanes * lane_bytes;
    }
    const std::byte* activation(int row, size_t offset) const { return activations + row * row_bytes + offset; }

    template <class Visit>
    static void each_sum(Visit visit) {
        VINOSTREAM_UNROLL
        for (int row = 0; row < Rows; ++row) {
            VINOSTREAM_UNROLL
            for (int v = 0; v < kVectors; ++v) visit(row, v);
        }
    }

    void add_f32(size_t first) {
        for (size_t i = 0; i < kGroupColumns; ++i) {
            each_sum([&](int row, int v) {
                const float value = load<float>(activation(row, (first + i) * sizeof(float)));
                totals[row][v] = fma(splat(value), load(field(v, i * kLineBytes)), totals[row][v]);
            });
        }
    }

    void add_int8(size_t first) {
        const size_t scale_and_sum = columns + first / kGroupColumns * 2 * sizeof(float);
        Ints sums[Rows][kVectors];
        each_sum([&](int row, int v) { sums[row][v] = splat_bytes(activation(row, scale_and_sum + sizeof(float))); });
        VINOSTREAM_UNROLL
        for (size_t i = 0; i < kGroupColumns; i += 4) {
            const size_t line = kInt8ScaleBytes + i / 4 * kLineBytes;
            each_sum([&](int row, int v) {
                sums[row][v] = dot(sums[row][v], load<Ints>(field(v, line)), splat_bytes(activation(row, first + i)));
            });
        }
        each_sum([&](int row, int v) {
            const Floats scale = load_bfloats(field(v, 0, sizeof(std::uint16_t)));
            const Floats scales = scale * load<float>(activation(row, scale_and_sum));
            totals[row][v] = fma(to_floats(widen(sums[row][v])), scales, totals[row][v]);
        });
    }

    // 16 products of a nibble and a byte stay within 16 bits, so half a group is widened only once.
    void add_int4(size_t first, size_t offset) {
        Ints sums[Rows][kVectors] = {};
        VINOSTREAM_UNROLL
        for (size_t i = 0; i < kInt4Columns; i += 4) {
            each_sum([&](int row, int v) {
                const Ints both = load<Ints>(field(v, offset + 2 * kStripRows + i / 8 * kLineBytes));
                sums[row][v] = dot(sums[row][v], (both >> i % 8) & 0x0f0f0f0f, splat_bytes(activation(row, first + i)));
            });
        }
        each_sum([&](int row, int v) {
            const std::byte* scale_and_sum = activation(row, columns + first / kInt4Columns * 2 * sizeof(float));
            const Floats step = to_floats(load_bytes(field(v, offset, 1)));
            const Floats zero = to_floats(load_bytes(field(v, offset + kStripRows, 1)));
            const Floats levels = to_floats(widen(sums[row][v])) * load<float>(scale_and_sum);
            const Floats centered = fma(zero, splat(load<float>(scale_and_sum + sizeof(float))), levels);
            totals[row][v] = fma(centered, step, totals[row][v]);
        });
    }

    template <Format format>
    void compute(Lookahead lookahead, float* out, size_t out_stride) {
        for (size_t first = 0; first < columns; first += kGroupColumns, weights += group_bytes(format)) {
            lookahead.advance();
            if constexpr (format == Format::F32) add_f32(first);
            if constexpr (format == Format::Int8Keys) add_int8(first);
            if constexpr (format == Format::Int4)
                for (size_t half = 0; half < 2; ++half) add_int4(first + half * kInt4Columns, half * kInt4Bytes);
        }
        each_sum([&](int row, int v) {
            const Floats total = format == Format::Int4 ? totals[row][v] * load(field(v, 0)) : totals[row][v];
            store(out + row * out_stride + v / kStripVectors * spacing * kStripRows + v % kStripVectors * kLanes,
                  total);
        });
    }
};

template <Format format, int Rows, int Strips>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const std::byte* activations, const std::byte* weights,
                                                   size_t columns, size_t spacing, const Lookahead& lookahead,
                                                   float* out, size_t out_stride) {
    Tile<Rows, Strips> tile{activations, activation_bytes(format, columns), columns,
                            weights,     strip_bytes(format, columns),      spacing};
    tile.template compute<format>(lookahead, out, out_stride);
}

// Strips are the outer loop: each comes from memory once, and from the nearest cache for the other rows.
template <Format format>
void multiply_many_rows(const Matrix& matrix, const Product& product) {
    const size_t columns = round_up(matrix.columns, kGroupColumns), bytes = strip_bytes(format, columns);
    const size_t lines = divide_up(kTileStrips * group_bytes(format), kCacheLine * divide_up(product.rows, kTileRows));
    for (size_t strip = 0; strip < product.strips; strip += kTileStrips) {
        const std::byte* weights = matrix.strips + (product.first_strip + strip) * bytes;
        // What lies beyond the last strip is another thread's.
        Lookahead lookahead{weights + kTileStrips * bytes, strip + kTileStrips < product.strips ? lines : 0};
        for (size_t row = 0; row < product.rows; row += kTileRows) {
            with_count<kTileStrips>(product.strips - strip, [&](auto strips) {
                with_count<kTileRows>(product.rows - row, [&](auto rows) {
                    multiply_tile<format, rows.value, strips.value>(
                        product.activations + row * activation_bytes(format, columns), weights, columns, 1, lookahead,
                        product.out + row * product.out_stride + strip * kStripRows, product.out_stride);
                });
            });
            lookahead.next += lookahead.lines_per_group * (columns / kGroupColumns) * kCacheLine;
        }
    }
}

// A few rows mostly wait for memory, which the processor's own prefetcher reads fastest as several long streams. So
// the strips are cut into that many stretches, and a tile takes the next strip of each.
template <Format format, int Rows, int Streams>
void multiply_few_rows(const Matrix& matrix, const Product& product) {
    const size_t columns = round_up(matrix.columns, kGroupColumns), bytes = strip_bytes(format, columns);
    const std::byte* weights = matrix.strips + product.first_strip * bytes;
    const size_t stretch = divide_up(product.strips, Streams);
    for (size_t strip = 0; strip < stretch; ++strip) {
        with_count<Streams>(divide_up(product.strips - strip, stretch), [&](auto streams) {
            multiply_tile<format, Rows, streams.value>(product.activations, weights + strip * bytes, columns, stretch,
                                                       {}, product.out + strip * kStripRows, product.out_stride);
        });
    }
}

template <Format format>
void multiply_as(const Matrix& matrix, const Product& product) {
    if (product.rows == 1) return multiply_few_rows<format, 1, 6>(matrix, product);
    if (product.rows == 2) return multiply_few_rows<format, 2, 3>(matrix, product);
    if (product.rows == 3) return multiply_few_rows<format, 3, 2>(matrix, product);
    multiply_many_rows<format>(matrix, product);
}

void multiply(const Matrix& matrix, const Product& product) {
    if (matrix.format == Format::F32) return multiply_as<Format::F32>(matrix, product);
    if constexpr (!kDotProducts)
        if (matrix.format == Format::Int4) return multiply_as<Format::Int4>(matrix, product);
    multiply_as<Format::Int8Keys>(matrix, product);  // the others are stored alike
}

constexpr size_t kMostGroupedRows = 96;

/// A block is read once for every strip, so it has to stay in the second-level cache, which may be small.
size_t grouped_block_rows(Format format, size_t columns) {
    const size_t fitting = (192 << 10) / activation_bytes(format, columns);
    return fitting < 36 ? 36 : least(fitting, kMostGroupedRows);
}

/// Multiplies as many outputs as the scratch holds, and finishes them while they are in the cache.
void project_grouped(const Projection& projection, const Block& block) {
    constexpr size_t kBuffered = 24 << 10, kRowsAhead = 2;
    static_assert(2 * (kBuffered + kMostGroupedRows * kStripRows) <= kScratchFloats);
    const size_t outputs = projection.weights->rows,
                 piece = kBuffered / block.rows / (2 * kStripRows) * (2 * kStripRows);
    for (size_t begin = block.begin; begin < block.end; begin += piece) {
        const size_t width = least(piece, block.end - begin), strips = divide_up(width, kStripRows);
        // An odd number of cache lines, so that the rows don't all fall into the same sets.
        const size_t stride = (strips | 1) * kStripRows;
        float *products = block.scratch, *gated = projection.gated ? products + block.rows * stride : nullptr;
        multiply(*projection.weights, {block.activations, block.rows, begin / kStripRows, strips, products, stride});
        if (gated)
            multiply(*projection.gated, {block.activations, block.rows, begin / kStripRows, strips, gated, stride});
        for (size_t row = 0; row < block.rows; ++row) {
            const size_t place = row * outputs + begin;
            if (row + kRowsAhead < block.rows) {
                prefetch(block.out + place + kRowsAhead * outputs, width);
                if (block.residual) prefetch(block.residual + place + kRowsAhead * outputs, width);
            }
            finish({products + row * stride, advanced(projection.bias, begin), projection.activation,
                    advanced(gated, row * stride), advanced(projection.gated_bias, begin),
                    advanced(block.residual, place)},
                   width, block.out + place);
        }
    }
}

}  // namespace
}  // namespace vinostream::kernels
