#pragma once

#include "kernels/generic/layout.hpp"

// Weights with one scale for each row, back to bytes.
namespace vinostream::kernels {
namespace {

/// Turns the nibbles of half a group into the bytes of its grid.
class GridBytes {
public:
    /// For one vector of a strip.
    GridBytes(const std::byte* part, int vector) : nibbles_(part + kStripRows + vector * kVectorBytes) {
        const Grid grid(load_bytes(part + vector * kLanes));
        step_ = (Words)(grid.step | grid.step << 16);
        base_ = (Bytes)((Words)(grid.base | grid.base << 16) * 257) - (128 - kByteOffset);
    }

    /// The `index`th four columns. No product exceeds a byte, so two go through one multiplication.
    Ints operator[](int index) const {
        const Ints levels = (load<Ints>(nibbles_ + index / 2 * kLineBytes) >> index % 2 * 4) & 0x0f0f0f0f;
        return (Ints)((Bytes)((Words)levels * step_) + base_);
    }

private:
    const std::byte* nibbles_;
    Words step_;
    Bytes base_;
};

[[gnu::flatten]] void unpack_strips(const Matrix& matrix, size_t first_strip, size_t strips, std::byte* out) {
    const size_t groups = divide_up(matrix.columns, kGroupColumns),
                 row_bytes = activation_bytes(matrix.format, matrix.columns);
    for (size_t v = 0; v < strips * kStripVectors; ++v, out += kLanes * row_bytes) {
        const std::byte* group =
            matrix.strips + (first_strip + v / kStripVectors) * strip_bytes(matrix.format, matrix.columns);
        // One group more gives the zeros.
        for (size_t index = 0; index <= groups; ++index, group += group_bytes(matrix.format)) {
            Floats lines[kGroupColumns / 4] = {};
            VINOSTREAM_UNROLL
            for (int line = 0; line < 16; ++line) {
                if (index == groups) break;
                const Ints bytes = matrix.format == Format::Int4
                                       ? GridBytes(group + line / 8 * kGridBytes, v % kStripVectors)[line % 8]
                                       : load<Ints>(group + line * kLineBytes + v % kStripVectors * kVectorBytes);
                lines[line] = (Floats)((Bytes)bytes - kByteOffset);
            }
            for (int first = 0; first < 16; first += kLanes) {
                transpose(lines + first);
                VINOSTREAM_UNROLL
                for (int row = 0; row < kLanes; ++row)
                    store(out + row * row_bytes + index * kGroupColumns + 4 * first, lines[first + row]);
            }
        }
    }
}

}  // namespace
}  // namespace vinostream::kernels
