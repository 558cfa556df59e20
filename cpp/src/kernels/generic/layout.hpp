#pragma once

#include "kernels/generic/vectors.hpp"

// The bytes of each format. A strip is its groups of 64 columns, one after the other, so that a product reads memory
// strictly in order. The integer formats end it with a float scale for each of its 16 rows.
//
//          A group of a strip                                A row of activations
//   F32    [64 columns][16 rows] floats                      floats
//   Int8   [16 rows] int16, minus the sum of the weights     bytes, offset by 128
//          [16][16 rows][4 columns] signed bytes             then a scale for each group
//   Int4   twice, for 32 columns each:                       signed bytes
//          [16 rows] step and [16 rows] zero, as bytes       then a scale and a sum for each half group
//          [4][16 rows][4] bytes: columns c and c + 4
//
// A cache of packed weights outlives the process: change kWeightCacheVersion with anything here.
namespace vinostream::kernels {
namespace {

constexpr int kStripVectors = kStripRows / kLanes;
constexpr size_t kVectorBytes = kLanes * sizeof(float);
/// One float, or four bytes, for each row of a strip.
constexpr size_t kLineBytes = kStripRows * sizeof(float);

constexpr size_t kInt8SumBytes = kStripRows * sizeof(std::int16_t);
constexpr size_t kInt4Columns = 32;
constexpr size_t kInt4Bytes = 2 * kStripRows + kInt4Columns / 8 * kLineBytes;
/// A zero is counted in sixteenths of a step.
constexpr float kInt4ZeroUnits = 16;

constexpr size_t group_bytes(Format format) {
    if (format == Format::F32) return kGroupColumns * kLineBytes;
    if (format == Format::Int4) return 2 * kInt4Bytes;
    return kInt8SumBytes + kGroupColumns / 4 * kLineBytes;
}

size_t strip_bytes(Format format, size_t columns) {
    return divide_up(columns, kGroupColumns) * group_bytes(format) + (format == Format::F32 ? 0 : kLineBytes);
}

size_t activation_bytes(Format format, size_t columns) {
    const size_t groups = divide_up(columns, kGroupColumns);
    if (format == Format::F32) return groups * kGroupColumns * sizeof(float);
    return round_up(groups * (kGroupColumns + (format == Format::Int4 ? 4 : 1) * sizeof(float)), kCacheLine);
}

}  // namespace
}  // namespace vinostream::kernels
