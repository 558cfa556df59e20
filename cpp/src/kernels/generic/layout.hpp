#pragma once

#include "kernels/generic/vectors.hpp"

// The bytes of each format. A strip is its groups of 64 columns, one after the other, so that a product reads memory
// strictly in order.
//
//          A group of a strip                                A row of activations
//   F32    [64 columns][16 rows] floats                      floats
//
// With a dot-product instruction, a row of either side has one scale, which leaves only that instruction in the
// inner loop. A strip ends with its rows' scales, as floats.
//
//   Int8   [16][16 rows][4 columns] bytes, offset by 128     signed bytes, then a scale and a first sum
//   Int4   twice, for 32 columns each:                       the same
//          [16 rows] the byte that names a grid
//          [4][16 rows][4] bytes: columns c and c + 4
//
// Without one, and for keys and values, each group has a scale.
//
//   Int8   [16 rows] scales, as bf16                         signed bytes,
//          [16][16 rows][4 columns] bytes, offset by 90      then a scale and a first sum for each group
//   Int4   twice, for 32 columns each:                       signed bytes,
//          [16 rows] step and [16 rows] zero, as bytes       then a scale and a sum for each half group
//          [4][16 rows][4] bytes: columns c and c + 4
//
// Such an Int4 strip ends with a float for each row, in whose units the steps are counted. Where the instruction takes
// signed weights, there is no offset.
//
// Before they are rounded, both sides' groups are turned by a Hadamard matrix, which leaves their product as it is.
// A single large activation would otherwise take the range from the 63 others; this way the error that activations
// cause in SmolLM2 is a tenth. Probabilities stay unturned: there are too many of them.
//
// A cache of packed weights outlives the process: change kWeightCacheVersion with anything here.
namespace vinostream::kernels {
namespace {

constexpr int kStripVectors = kStripRows / kLanes;
constexpr size_t kVectorBytes = kLanes * sizeof(float);
/// One float, or four bytes, for each row of a strip.
constexpr size_t kLineBytes = kStripRows * sizeof(float);

// Without VNNI, a product of bytes is cheap only while it is summed in 16 bits. A lane has two such sums, one for the
// columns 0, 1, 4, 5... and one for 2, 3, 6, 7... Both sides are scaled so that these halves of a group are vectors
// no longer than 181. By Cauchy and Schwarz their product then fits 16 bits, whatever wraps around on the way. That
// leaves two instructions for 32 products, where full bytes need four, at the price of half a bit on either side.
constexpr float kInt8Length = 178;  ///< rounding adds up to the root of 32, halved
/// The two products within an instruction saturate rather than wrap, so they must fit as they are.
constexpr int kInt8Reach = 90;
static_assert(2 * (2 * kInt8Reach) * kInt8Reach <= INT16_MAX);
constexpr size_t kInt8ScaleBytes = kStripRows * sizeof(std::uint16_t);

/// Stands in for the peak of a group of zeros. The product of two such scales is still a normal number.
constexpr float kSmallestPeak = 0x1p-50f;

constexpr size_t kInt4Columns = 32;
constexpr size_t kInt4Bytes = 2 * kStripRows + kInt4Columns / 8 * kLineBytes;
/// A zero is counted in sixteenths of a step.
constexpr float kInt4ZeroUnits = 16;

constexpr int kInt8Offset = kSignedWeights ? 0 : kInt8Reach;
constexpr int kByteOffset = kSignedWeights ? 0 : 128;

constexpr bool scaled_by_row(Format format) {
    return kDotProducts && (format == Format::Int8 || format == Format::Int4);
}

/// The 16 bytes that half a group can take at Int4 when a row has one scale: `base + level * step`, less 128. They
/// are whole numbers, as in QServe, so unpacked weights are an Int8 matrix and give the same sums as packed ones.
/// A byte names the grid: its high half the step, from 17 down to 2, and its low half how far it is off the centre.
struct Grid {
    Ints step;
    Ints base;

    explicit Grid(Ints name) : step(17 - (name >> 4)), base((name >> 4) * 8 + (name & 15) * 3 - 24) {}
};
constexpr size_t kGridBytes = kStripRows + kInt4Columns / 8 * kLineBytes;

constexpr size_t group_bytes(Format format) {
    if (format == Format::F32) return kGroupColumns * kLineBytes;
    if (format == Format::Int4) return 2 * (kDotProducts ? kGridBytes : kInt4Bytes);
    return (scaled_by_row(format) ? 0 : kInt8ScaleBytes) + kGroupColumns / 4 * kLineBytes;
}

size_t strip_bytes(Format format, size_t columns) {
    const bool row_scales = format == Format::Int4 || scaled_by_row(format);
    return divide_up(columns, kGroupColumns) * group_bytes(format) + (row_scales ? kLineBytes : 0);
}

size_t activation_bytes(Format format, size_t columns) {
    const size_t groups = divide_up(columns, kGroupColumns);
    if (format == Format::F32) return groups * kGroupColumns * sizeof(float);
    if (scaled_by_row(format)) return groups * kGroupColumns + kCacheLine;
    return round_up(groups * (kGroupColumns + (format == Format::Int4 ? 4 : 2) * sizeof(float)), kCacheLine);
}

/// What follows the bytes of a row of activations that has one scale.
struct RowScale {
    float scale;
    std::int32_t first_sum;  ///< minus what the weights' offset will add
};

}  // namespace
}  // namespace vinostream::kernels
