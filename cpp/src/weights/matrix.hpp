#pragma once

#include <algorithm>
#include <cstring>

#include "kernels/kernels.hpp"
#include "platform/memory.hpp"

namespace vinostream {

inline std::size_t strip_count(const kernels::Matrix& matrix) {
    return kernels::divide_up(matrix.rows, kernels::kStripRows);
}

inline std::size_t packed_bytes(const kernels::Matrix& matrix) {
    return strip_count(matrix) * kernels::active().strip_bytes(matrix.format, matrix.columns);
}

/// One column of a strip, with zeros for the rows that are missing.
inline void copy_line(const float* source, std::size_t rows, float* out) {
    if (rows == kernels::kStripRows)
        std::memcpy(out, source, kernels::kStripRows * sizeof(float));  // a constant size is a few moves
    else
        std::fill(std::copy_n(source, rows, out), out + kernels::kStripRows, 0.f);
}

/// Packs `source[row * row_stride + column * column_stride]` into a matrix of the given format and size. One of the
/// strides is 1.
inline void pack_matrix(const kernels::Matrix& matrix, const float* source, std::size_t row_stride,
                        std::size_t column_stride, std::byte* out) {
    using namespace kernels;
    thread_local Scratch scratch;
    const std::size_t padded = round_up(matrix.columns, kGroupColumns);
    float* transposed = scratch.at_least<float>(padded * kStripRows);
    for (std::size_t first = 0; first < matrix.rows; first += kStripRows, source += kStripRows * row_stride) {
        const std::size_t rows = std::min(kStripRows, matrix.rows - first);
        std::fill(transposed + matrix.columns * kStripRows, transposed + padded * kStripRows, 0.f);
        if (column_stride == 1)
            active().transpose_strip({source, row_stride}, rows, matrix.columns, transposed);
        else
            for (std::size_t column = 0; column < matrix.columns; ++column)
                copy_line(source + column * column_stride, rows, transposed + column * kStripRows);
        active().pack_strip(matrix.format, transposed, matrix.columns, out);
        out += active().strip_bytes(matrix.format, matrix.columns);
    }
}

}  // namespace vinostream
