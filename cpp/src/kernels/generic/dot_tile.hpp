#pragma once

#include "kernels/generic/layout.hpp"

namespace vinostream::kernels {
namespace {

/// Hides a value's origin. The compiler would otherwise work out every offset before a loop, and run out of registers.
template <class T>
[[gnu::always_inline]] inline T opaque(T value) {
    asm("" : "+r"(value));
    return value;
}

/// Rows of bytes, addressed from every third, as x86 can with one register for the stride and one for its double.
template <int Rows>
class RowCursor {
public:
    explicit RowCursor(Strided<const std::byte> rows) : stride_(rows.stride) {
        VINOSTREAM_UNROLL
        for (int i = 0; i < kBases; ++i) bases_[i] = opaque(rows[3 * i]);
    }

    const std::byte* operator[](int row) const { return bases_[row / 3] + row % 3 * stride_; }
    void advance(size_t bytes) {
        VINOSTREAM_UNROLL
        for (const std::byte*& base : bases_) base = opaque(base + bytes);
        stride_ = opaque(stride_);
    }

private:
    static constexpr int kBases = divide_up(Rows, 3);
    const std::byte* bases_[kBases];
    size_t stride_;
};

/// Integer sums that stay in registers: a few rows, whose bytes are broadcast, by a few vectors of weights.
template <int Rows, int Vectors>
struct DotTile {
    Ints sums[Rows][Vectors];

    template <class Visit>
    [[gnu::always_inline]] void each(Visit visit) {
        VINOSTREAM_UNROLL
        for (int row = 0; row < Rows; ++row) {
            VINOSTREAM_UNROLL
            for (int v = 0; v < Vectors; ++v) visit(row, v, sums[row][v]);
        }
    }

    /// Adds four columns, which are at `weights(v)` and `bytes(row)`.
    template <class Weights, class Bytes>
    [[gnu::always_inline]] void add(Weights weights, Bytes bytes) {
        Ints loaded[Vectors];
        VINOSTREAM_UNROLL
        for (int v = 0; v < Vectors; ++v) loaded[v] = load<Ints>(weights(v));
        each([&](int row, int v, Ints& sum) { sum = dot(sum, loaded[v], splat_bytes(bytes(row))); });
    }
};

}  // namespace
}  // namespace vinostream::kernels
