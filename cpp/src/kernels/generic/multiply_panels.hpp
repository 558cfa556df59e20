#pragma once

#include "kernels/generic/rows.hpp"
#include "kernels/generic/sum_tile.hpp"

// Products with one scale for each row, blocked as in Goto's GEMM. A block of activations stays in the second-level
// cache. The weights come in panels of a few strips, and a panel in slices of columns: a tile's part of a slice stays
// in the first-level cache while all rows pass it, and the next slice is fetched meanwhile. Integer sums are exact,
// so no blocking can change a result.
namespace vinostream::kernels {
namespace {

/// Memory is read fastest as this many streams.
constexpr size_t kPanelStrips = kPanelOutputs / kStripRows;
constexpr size_t kSliceColumns = 576;
/// Up to here a product waits for memory.
constexpr size_t kFewRows = 32;
/// More rows than this share one unpacking of the nibbles.
constexpr size_t kPackedRows = 4;
constexpr size_t kMostPanelRows = 264;
/// A stream needs a long run, so its panel is wider.
constexpr size_t kStreamOutputs = 1024;
/// A fetched stream's tile is one strip wide, so with AVX-512 the sums of many more rows stay in registers.
constexpr size_t kFetchedRows = kStripVectors == 1 ? 16 : kPackedRows;
constexpr size_t kFetchDistance = 8 << 10;
static_assert(kFetchedRows * kStreamOutputs <= kMostPanelRows * kPanelOutputs);

using TileSums = Ints[kDotStrips * kStripVectors];

struct PanelScratch {
    TileSums sums[kPanelStrips / kDotStrips][kMostPanelRows];
    float gate[kMostPanelRows][kPanelOutputs];
    std::byte unpacked[kDotStrips][kSliceColumns * kStripRows];
};
static_assert(sizeof(PanelScratch) <= kScratchFloats * sizeof(float));

/// How the weights of a product come from memory.
enum class Reading {
    Slices,
    LongSlices,     ///< left in the second-level cache, so that the sums are seldom put aside
    ShortSlices,    ///< fetched into the first-level cache
    Stream,         ///< strip by strip, left to the CPU's own prefetcher
    FetchedStream,  ///< strip by strip, while what follows is fetched
};

/// As measured on Ice Lake, Zen 4 and Zen 5. One CPU's best way costs another a fifth of its speed.
Reading fastest_reading(size_t rows, [[maybe_unused]] Format format) {
#ifdef __x86_64__
    if (__builtin_cpu_is("amd")) {
        const bool is_zen5 = __builtin_cpu_supports("avx512vp2intersect");
        if (is_zen5) return rows <= kFetchedRows ? Reading::FetchedStream : Reading::Slices;
        if (format == Format::Int4) return rows == 1 ? Reading::Stream : Reading::Slices;
        return rows <= kPackedRows ? Reading::Stream : rows <= kFewRows ? Reading::Slices : Reading::LongSlices;
    }
#endif
    return rows <= kFewRows ? Reading::ShortSlices : Reading::Slices;
}

size_t slice_groups(Reading reading, Format format) {
    constexpr size_t kShortSliceBytes = 2304, kLongSliceColumns = 2048;
    if (reading == Reading::ShortSlices) return kShortSliceBytes / group_bytes(format);
    return (reading == Reading::LongSlices ? kLongSliceColumns : kSliceColumns) / kGroupColumns;
}

/// About half of a second-level cache, on the CPUs that have dot products.
size_t panel_block_rows(size_t columns) {
    const size_t fitting = (680 << 10) / activation_bytes(Format::Int8, columns) / 12 * 12;
    return fitting < 48 ? 48 : least(fitting, kMostPanelRows);
}

[[gnu::noinline, gnu::flatten]] Strips unpack_slice(Strips strips, size_t columns, PanelScratch& scratch) {
    for (size_t v = 0; v < strips.count * kStripVectors; ++v) {
        const std::byte* part = strips.data + v / kStripVectors * strips.stride;
        std::byte* out = scratch.unpacked[v / kStripVectors] + v % kStripVectors * kVectorBytes;
        for (size_t first = 0; first < columns; first += kInt4Columns, part += kGridBytes) {
            const GridBytes bytes(part, v % kStripVectors);
            VINOSTREAM_UNROLL
            for (int i = 0; i < 8; ++i, out += kLineBytes) store(out, bytes[i]);
        }
    }
    return {scratch.unpacked[0], sizeof scratch.unpacked[0], strips.count};
}

/// A few strips of one matrix, and what becomes of their sums:
/// `out = activation(sums * scales + bias) * gate + residual`.
struct Panel {
    Strips strips;
    size_t width;
    const float* bias;
    Activation activation;
    Strided<const float> gate;
    Strided<const float> residual;
    Strided<float> out;
    Strided<const float> given_sums;
};

[[gnu::noinline, gnu::flatten]] void finish_tile(const Panel& shared, size_t strip, Strided<const std::byte> row_scales,
                                                 size_t begin, size_t end, const TileSums* sums) {
    const Panel panel = shared;
    const size_t left = strip * kStripRows;
    with_activation<rough_gelu>(panel.activation, [&](auto activate) {
        along(least(kDotStrips * kStripRows, panel.width - left), [&](auto at) {
            const size_t v = at.offset / kLanes;
            at.offset += left;
            const std::byte* strip_end = panel.strips.data + (at.offset / kStripRows + 1) * panel.strips.stride;
            const Floats scale = load(strip_end - kLineBytes + v % kStripVectors * kVectorBytes);
            const Floats bias = panel.bias ? at.read(panel.bias) : Floats{};
            for (size_t row = begin; row < end; ++row) {
                const auto own = load<RowScale>(row_scales[row]);
                Floats x = activate(fma(to_floats(sums[row][v] + own.first_sum), scale * own.scale, bias));
                if (panel.gate.data) x *= at.read(panel.gate[row]);
                if (panel.residual.data) x += at.read(panel.residual[row]);
                at.write(panel.out[row], x);
            }
        });
    });
}

/// A range of a panel's groups of columns.
struct Slice {
    size_t begin;
    size_t end;
    bool last;

    size_t columns() const { return (end - begin) * kGroupColumns; }
};

/// Passes all rows by one tile's part of a slice.
void multiply_slice(const Matrix& matrix, const Panel& panel, size_t strip, Slice slice, const Block& block,
                    SliceLookahead& lookahead) {
    auto& scratch = *reinterpret_cast<PanelScratch*>(block.scratch);
    const size_t row_bytes = activation_bytes(matrix.format, matrix.columns);
    const bool nibbles = matrix.format == Format::Int4, packed = nibbles && block.rows <= kPackedRows;
    const auto sum = packed ? sum_rows<Format::Int4, kPackedRows> : sum_rows<Format::Int8, kDotRows>;
    Strips weights{panel.strips.data + strip * panel.strips.stride + slice.begin * group_bytes(matrix.format),
                   panel.strips.stride, least(kDotStrips, panel.strips.count - strip)};
    if (nibbles && !packed) weights = unpack_slice(weights, slice.columns(), scratch);
    TileSums* sums = scratch.sums[strip / kDotStrips];
    for (size_t row = 0; row < block.rows; row += kDotRows) {
        const size_t end = least(row + kDotRows, block.rows);
        lookahead.row_count = 0;
        if (slice.last) {
            lookahead.add_rows({panel.out.data, panel.out.stride}, row, end, strip * kStripRows);
            lookahead.add_rows(panel.residual, row, end, strip * kStripRows);
        }
        sum({block.activations + row * row_bytes + slice.begin * kGroupColumns, row_bytes}, end - row, weights,
            slice.columns(), slice.begin == 0, lookahead, sums[row]);
        if (slice.last)
            finish_tile(panel, strip, {block.activations + slice.end * kGroupColumns, row_bytes}, row, end, sums);
    }
}

void multiply_in_slices(const Matrix& matrix, const Panel& panel, Strips next_panel, const Block& block,
                        Reading reading) {
    const size_t groups = divide_up(matrix.columns, kGroupColumns), bytes = group_bytes(matrix.format);
    const size_t step = divide_up(groups, divide_up(groups, slice_groups(reading, matrix.format)));
    const size_t tiles = divide_up(block.rows, kDotRows) * divide_up(panel.strips.count, kDotStrips);
    SliceLookahead lookahead{.soon = reading == Reading::ShortSlices};
    for (size_t begin = 0; begin < groups; begin += step) {
        const Slice slice{begin, least(begin + step, groups), begin + step >= groups};
        const size_t ahead = slice.end % groups;
        Strips next = slice.last ? next_panel : panel.strips;
        next.data += ahead * bytes;
        lookahead.start(next, ahead + step < groups ? step * bytes : next.stride - ahead * bytes,
                        tiles * slice.columns() / kInt4Columns);
        for (size_t strip = 0; strip < panel.strips.count; strip += kDotStrips)
            multiply_slice(matrix, panel, strip, slice, block, lookahead);
    }
}

template <Format format, int MostRows>
void multiply_as_stream(const Matrix& matrix, const Panel& panel, const Block& block, auto lookahead) {
    TileSums* sums = reinterpret_cast<PanelScratch*>(block.scratch)->sums[0];
    const auto sums_of = [&](size_t strip) { return sums + strip / kDotStrips * block.rows; };
    const Strided<const std::byte> rows{block.activations, activation_bytes(format, matrix.columns)};
    const size_t columns = round_up(matrix.columns, kGroupColumns);
    const std::byte* const first = panel.strips.data;
    const size_t stride = panel.strips.stride, count = panel.strips.count;
    with_count<MostRows>(block.rows, [&](auto height) {
        for (size_t strip = 0; strip < count; ++strip)
            sum_tile<format, height.value, 1>(rows, {first + strip * stride, stride}, columns, true, lookahead,
                                              *sums_of(strip) + strip % kDotStrips * kStripVectors);
    });
    for (size_t strip = 0; strip < count; strip += kDotStrips)
        finish_tile(panel, strip, {rows.data + columns, rows.stride}, 0, block.rows, sums_of(strip));
}

void finish_given_sums(const Matrix& matrix, const Panel& panel, const Block& block) {
    TileSums* sums = reinterpret_cast<PanelScratch*>(block.scratch)->sums[0];
    const size_t row_bytes = activation_bytes(matrix.format, matrix.columns);
    const Strided<const std::byte> scales{block.activations + row_bytes - kCacheLine, row_bytes};
    for (size_t strip = 0; strip < panel.strips.count; strip += kDotStrips) {
        for (size_t row = 0; row < block.rows; ++row)
            for (size_t v = 0; v < least(kDotStrips, panel.strips.count - strip) * kStripVectors; ++v)
                sums[row][v] =
                    __builtin_convertvector(load(panel.given_sums[row] + strip * kStripRows + v * kLanes), Ints) -
                    load<RowScale>(scales[row]).first_sum;
        finish_tile(panel, strip, scales, 0, block.rows, sums);
    }
}

void project_panels(const Projection& projection, const Block& block) {
    const Matrix& matrix = *projection.weights;
    const size_t bytes = strip_bytes(matrix.format, matrix.columns), outputs = block.end - block.begin;
    const bool few = block.rows <= kFewRows;
    const Reading reading = fastest_reading(block.rows, matrix.format);
    // Few rows want as many streams in the last panel as in the first, and no memory read for another thread.
    const size_t widest =
        reading == Reading::Stream || reading == Reading::FetchedStream ? kStreamOutputs : kPanelOutputs;
    const size_t width = few ? round_up(divide_up(outputs, divide_up(outputs, widest)), 2 * kStripRows) : widest;
    const auto strips_of = [&](const Matrix& source, size_t begin, size_t end) {
        return Strips{source.strips + begin / kStripRows * bytes, bytes,
                      begin < end ? divide_up(least(width, end - begin), kStripRows) : 0};
    };
    const auto compute = [&](const Panel& panel, Strips next) {
        if (panel.given_sums.data) return finish_given_sums(matrix, panel, block);
        const auto stream = [&](auto most_rows, auto lookahead) {
            if (matrix.format == Format::Int4)
                return multiply_as_stream<Format::Int4, most_rows.value>(matrix, panel, block, lookahead);
            multiply_as_stream<Format::Int8, most_rows.value>(matrix, panel, block, lookahead);
        };
        if (reading == Reading::Stream) return stream(Count<kPackedRows>{}, StreamLookahead<0>{});
        if (reading == Reading::FetchedStream) return stream(Count<kFetchedRows>{}, StreamLookahead<kFetchDistance>{});
        multiply_in_slices(matrix, panel, next, block, reading);
    };
    const Strided<float> gate{reinterpret_cast<PanelScratch*>(block.scratch)->gate[0], widest};
    for (size_t begin = block.begin; begin < block.end; begin += width) {
        const auto given = [&](Strided<const float> sums) {
            return Strided<const float>{advanced(sums.data, begin - block.begin), sums.stride};
        };
        Panel panel{.strips = strips_of(matrix, begin, block.end),
                    .width = least(width, block.end - begin),
                    .bias = advanced(projection.bias, begin),
                    .activation = projection.activation,
                    .out = gate,
                    .given_sums = given(block.sums)};
        if (projection.gated) {
            const Strips gated = strips_of(*projection.gated, begin, block.end);
            compute(panel, gated);
            panel = {.strips = gated,
                     .width = panel.width,
                     .bias = advanced(projection.gated_bias, begin),
                     .activation = Activation::None,
                     .gate = {gate.data, gate.stride},
                     .given_sums = given(block.gated_sums)};
        }
        panel.residual = {advanced(block.residual, begin), matrix.rows};
        panel.out = {block.out + begin, matrix.rows};
        compute(panel, strips_of(matrix, begin + panel.width, few ? block.end : matrix.rows));
    }
}

}  // namespace
}  // namespace vinostream::kernels
