#pragma once

#include "kernels/generic/vectors.hpp"

// The bytes of each format. A strip is its groups of 64 columns, one after the other, so that a product reads memory
// strictly in order.
//
//          A group of a strip                                A row of activations
//   F32    [64 columns][16 rows] floats                      floats
//   Int8   [16 rows] scales, as bf16                         signed bytes,
//          [16][16 rows][4 columns] bytes, offset by 90      then a scale and a first sum for each group
//   Int4   twice, for 32 columns each:                       signed bytes,
//          [16 rows] step and [16 rows] zero, as bytes       then a scale and a sum for each half group
//          [4][16 rows][4] bytes: columns c and c + 4
//
// An Int4 strip ends with a float for each row, in whose units the steps are counted.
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

constexpr size_t group_bytes(Format format) {
    if (format == Format::F32) return kGroupColumns * kLineBytes;
    if (format == Format::Int4) return 2 * kInt4Bytes;
    return kInt8ScaleBytes + kGroupColumns / 4 * kLineBytes;
}

size_t strip_bytes(Format format, size_t columns) {
    return divide_up(columns, kGroupColumns) * group_bytes(format) + (format == Format::Int4 ? kLineBytes : 0);
}

size_t activation_bytes(Format format, size_t columns) {
    const size_t groups = divide_up(columns, kGroupColumns);
    if (format == Format::F32) return groups * kGroupColumns * sizeof(float);
    return round_up(groups * (kGroupColumns + (format == Format::Int4 ? 4 : 2) * sizeof(float)), kCacheLine);
}

}  // namespace
}  // namespace vinostream::kernels
