#pragma once

#include "kernels/generic/vectors.hpp"

// The bytes of each format. A strip is its groups of 64 columns, one after the other, so that a product reads memory
// strictly in order.
//
//          A group of a strip                                A row of activations
//   F32    [64 columns][16 rows] floats                      floats
//   Int8   [16 rows] scales                                  bytes, offset by 96,
//          [16][16 rows][4 columns] signed bytes             then a scale for each group
//   Int4   twice, for 32 columns each:                       signed bytes,
//          [16 rows] step and [16 rows] zero, as bytes       then a scale and a sum for each half group
//          [4][16 rows][4] bytes: columns c and c + 4
//
// An Int4 strip ends with a float for each row, in whose units the steps are counted.
//
// Before they are rounded, both sides' groups are turned by a Hadamard matrix, which leaves their product as it is.
// A single large activation would otherwise take the range from the 63 others; this way the error that activations
// cause in SmolLM2 is a tenth. Probabilities stay unturned, since they would gain a sign.
//
// A cache of packed weights outlives the process: change kWeightCacheVersion with anything here.
namespace vinostream::kernels {
namespace {

constexpr int kStripVectors = kStripRows / kLanes;
constexpr size_t kVectorBytes = kLanes * sizeof(float);
/// One float, or four bytes, for each row of a strip.
constexpr size_t kLineBytes = kStripRows * sizeof(float);

/// Activations reach this far either way. `dot` has 16 bits for four products, and this shares them between the
/// activations and the weights so that the error is least.
constexpr int kInt8Reach = 96;
/// The low bits of an Int8 scale hold minus the sum of its weights. As part of the float they move it by under 0.05%,
/// far less than rounding moves a weight.
constexpr int kSumBits = 13;
constexpr size_t kInt4Columns = 32;
constexpr size_t kInt4Bytes = 2 * kStripRows + kInt4Columns / 8 * kLineBytes;
/// A zero is counted in sixteenths of a step.
constexpr float kInt4ZeroUnits = 16;

constexpr size_t group_bytes(Format format) {
    if (format == Format::F32) return kGroupColumns * kLineBytes;
    if (format == Format::Int4) return 2 * kInt4Bytes;
    return (1 + kGroupColumns / 4) * kLineBytes;
}

size_t strip_bytes(Format format, size_t columns) {
    return divide_up(columns, kGroupColumns) * group_bytes(format) + (format == Format::Int4 ? kLineBytes : 0);
}

size_t activation_bytes(Format format, size_t columns) {
    const size_t groups = divide_up(columns, kGroupColumns);
    if (format == Format::F32) return groups * kGroupColumns * sizeof(float);
    return round_up(groups * (kGroupColumns + (format == Format::Int4 ? 4 : 1) * sizeof(float)), kCacheLine);
}

}  // namespace
}  // namespace vinostream::kernels
