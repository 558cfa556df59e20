#pragma once

#include <algorithm>

#include "kernels/kernels.hpp"
#include "platform/memory.hpp"

namespace vinostream {

inline std::size_t strip_count(const kernels::Matrix& matrix) {
    return kernels::divide_up(matrix.rows, kernels::kStripRows);
}

inline std::size_t packed_bytes(const kernels::Matrix& matrix) {
    return strip_count(matrix) * kernels::active().strip_bytes(matrix.format, matrix.columns);
}

/// Packs `source[row * row_stride + column * column_stride]` into a matrix of the given format and size.
inline void pack_matrix(const kernels::Matrix& matrix, const float* source, std::size_t row_stride,
                        std::size_t column_stride, std::byte* out) {
    using namespace kernels;
    thread_local Memory scratch;
    const std::size_t padded = round_up(matrix.columns, kGroupColumns);
    float* transposed = scratch.at_least<float>(padded * kStripRows);
    for (std::size_t first = 0; first < matrix.rows; first += kStripRows, source += kStripRows * row_stride) {
        const std::size_t rows = std::min(kStripRows, matrix.rows - first);
        std::fill(transposed + (rows < kStripRows ? 0 : matrix.columns * kStripRows), transposed + padded * kStripRows,
                  0.f);
        for (std::size_t column = 0; column < matrix.columns; ++column)
            for (std::size_t row = 0; row < rows; ++row)
                transposed[column * kStripRows + row] = source[row * row_stride + column * column_stride];
        active().pack_strip(matrix.format, transposed, matrix.columns, out);
        out += active().strip_bytes(matrix.format, matrix.columns);
    }
}

}  // namespace vinostream
