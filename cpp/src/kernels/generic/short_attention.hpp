#pragma once

#include <type_traits>

#include "kernels/generic/vectors.hpp"

// Attention over one text. The keys are transposed, so both products broadcast a lane against two vectors, and a few
// queries' scores stay in the first-level cache from the first product to the second.
namespace vinostream::kernels {
namespace {

constexpr int kShortQueries = kRegisters / 4;
/// The width of a panel, and the step of its depth.
constexpr size_t kShortBlock = 2 * kLanes;

/// With `Narrow`, a lane holds two integers of 16 bits, which lay `kLanes` apart along the sum.
template <bool Narrow>
class ShortAttention {
public:
    ShortAttention(const ShortHead& head, float* scratch)
        : head_(head),
          keys_(round_up(head.positions, kShortBlock)),
          dims_(round_up(head.head_dim, kShortBlock)),
          packed_queries_(scratch),
          packed_keys_(packed_queries_ + keys_ * dims_ / kPerLane),
          packed_values_(packed_keys_ + keys_ * dims_ / kPerLane),
          scores_{packed_values_ + keys_ * dims_ / kPerLane, keys_ + kLanes} {}

    [[gnu::noinline, gnu::flatten]] void pack() {
        // No sum leaves 32 bits: that of the scores has up to 512 terms, and the weights add up to 2^21 at most.
        const float query_gain = gain(head_.queries, 2047), key_gain = gain(head_.keys, 2047);
        const float value_gain = gain(head_.values, 1023);
        score_scale_ = kLog2e / __builtin_sqrtf(static_cast<float>(head_.head_dim)) / query_gain / key_gain;
        value_scale_ = 1 / value_gain;
        top_weight_ = Narrow ? __builtin_log2f(static_cast<float>(least(32000, 2'000'000 / keys_))) : 0;

        for (size_t dim = 0; dim < dims_; dim += kShortBlock) {
            const auto along_dims = [&](const float* rows, size_t row, float by) {
                return lines_of(read(rows, row, dim) * by, read(rows, row, dim + kLanes) * by);
            };
            for (size_t row = 0; row < head_.positions; ++row)
                store(packed_queries_ + (row * dims_ + dim) / kPerLane, along_dims(head_.queries, row, query_gain));
            for (size_t key = 0; key < keys_; key += kLanes) {
                Floats x[kLines][kLanes];
                VINOSTREAM_UNROLL
                for (int i = 0; i < kLanes; ++i) {
                    const Lines lines = along_dims(head_.keys, key + i, key_gain);
                    for (int line = 0; line < kLines; ++line) x[line][i] = lines.of[line];
                }
                const size_t left = key % kShortBlock;
                float* out = packed_keys_ + ((key - left) * dims_ + dim * kShortBlock) / kPerLane + left;
                for (Floats* part : x) {
                    transpose(part);
                    VINOSTREAM_UNROLL
                    for (int i = 0; i < kLanes; ++i, out += kShortBlock) store(out, part[i]);
                }
            }
            for (size_t first = 0; first < keys_; first += kShortBlock) {
                float* out = packed_values_ + (dim * keys_ + first * kShortBlock) / kPerLane;
                for (size_t key = first; key < first + kLanes; ++key)
                    for (size_t column = dim; column < dim + kShortBlock; column += kLanes, out += kLanes) {
                        const Lines lines = lines_of(read(head_.values, key, column) * value_gain,
                                                     read(head_.values, key + kLanes, column) * value_gain);
                        for (int line = 0; line < kLines; ++line)
                            store(out + line * kLanes * kShortBlock, lines.of[line]);
                    }
            }
        }
    }

    /// A tile that would pass the last query repeats it.
    [[gnu::noinline, gnu::flatten]] void attend(size_t first, Strided<float> out) const {
        size_t query[kShortQueries];
        const float* rows[kShortQueries];
        Floats peaks[kShortQueries];
        VINOSTREAM_UNROLL
        for (int r = 0; r < kShortQueries; ++r) {
            query[r] = least(first + r, head_.positions - 1);
            rows[r] = packed_queries_ + query[r] * dims_ / kPerLane;
            peaks[r] = splat(-kInfinity);
        }
        for (size_t key = 0; key < keys_; key += kShortBlock)
            multiply(rows, packed_keys_ + key * dims_ / kPerLane, dims_, [&](int r, size_t column, Floats sum) {
                const auto seen = static_cast<std::int32_t>(head_.positions - key - column);
                Floats score = fma(sum, splat(score_scale_), lane_numbers() < seen ? Floats{} : splat(-kInfinity));
                if (head_.bias) score = fma(load(head_.bias + key + column - query[r]), splat(kLog2e), score);
                store(scores_[r] + key + column, score);
                peaks[r] = max(score, peaks[r]);
            });

        float shares[kShortQueries];
        for (int r = 0; r < kShortQueries; ++r) {
            const float shift = largest_of(peaks[r]) - top_weight_;
            Floats total{};
            for (size_t key = 0; key < keys_; key += kShortBlock) {
                const Floats low = exp2(load(scores_[r] + key) - shift),
                             high = exp2(load(scores_[r] + key + kLanes) - shift);
                store(scores_[r] + key / kPerLane, lines_of(low, high));
                total += low + high;
            }
            shares[r] = value_scale_ / sum_of(total);
            rows[r] = scores_[r];
        }

        for (size_t dim = 0; dim < dims_; dim += kShortBlock)
            multiply(rows, packed_values_ + dim * keys_ / kPerLane, keys_, [&](int r, size_t column, Floats sum) {
                if (const size_t offset = dim + column; offset + kLanes <= head_.head_dim)
                    store(out[query[r]] + offset, sum * shares[r]);
                else if (offset < head_.head_dim)
                    PartOfVector{offset, head_.head_dim - offset}.write(out[query[r]], sum * shares[r]);
            });
    }

private:
    static constexpr int kPerLane = Narrow ? 2 : 1, kLines = 2 / kPerLane;

    /// Two vectors that follow each other along a sum, as they are stored.
    struct Lines {
        Floats of[kLines];
    };

    static Lines lines_of(Floats low, Floats high) {
        if constexpr (Narrow)
            return {{(Floats)((nearest(low) & 0xffff) | nearest(high) << 16)}};
        else
            return {{low, high}};
    }

    /// With zeros beyond the head.
    Floats read(const float* rows, size_t row, size_t dim) const {
        if (row >= head_.positions || dim >= head_.head_dim) return Floats{};
        rows += row * head_.stride;
        return dim + kLanes <= head_.head_dim ? load(rows + dim) : PartOfVector{dim, head_.head_dim - dim}.read(rows);
    }

    /// What makes the largest of the rows' values `limit`.
    float gain(const float* rows, float limit) const {
        if (!Narrow) return 1;
        Floats peaks = splat(1e-9f);
        for (size_t row = 0; row < head_.positions; ++row, rows += head_.stride)
            along(head_.head_dim, [&](auto at) { peaks = max(abs(at.read(rows)), peaks); });
        return limit / largest_of(peaks);
    }

    /// To within 2e-7 of the value, or 1e-4 where it is rounded anyway. What is below 2^-64 counts as that, so that no
    /// product becomes subnormal.
    static Floats exp2(Floats x) {
        x = max(x, splat(-64));
        const Floats rounded = x + kRounder, rest = x - (rounded - kRounder);
        constexpr float kFine[] = {0.0013276472f, 0.00967554133f, 0.0555071327f,
                                   0.240221197f,  0.693146967f,   1.00000007f};
        constexpr float kRough[] = {0.0551716691f, 0.242611122f, 0.693260985f, 0.999928074f};
        const float* coefficients = Narrow ? kRough : kFine;
        Floats series = splat(coefficients[0]);
        VINOSTREAM_UNROLL
        for (int i = 1; i < (Narrow ? 4 : 6); ++i) series = fma(series, rest, splat(coefficients[i]));
        return times_power_of_two(series, rounded);
    }

    /// Calls `finish(row, column, sums)` for each vector of the rows' product with a panel.
    template <class Finish>
    static void multiply(const float* const* rows, const float* panel, size_t depth, Finish finish) {
        std::conditional_t<Narrow, Ints, Floats> sums[kShortQueries][2] = {};
        for (size_t i = 0; i < depth / kPerLane; ++i, panel += kShortBlock) {
            VINOSTREAM_UNROLL
            for (int r = 0; r < kShortQueries; ++r) {
                VINOSTREAM_UNROLL
                for (int v = 0; v < 2; ++v) {
                    if constexpr (Narrow)
                        sums[r][v] = dot_words(sums[r][v], load<Ints>(panel + v * kLanes), splat_bytes(rows[r] + i));
                    else
                        sums[r][v] = fma(splat(rows[r][i]), load(panel + v * kLanes), sums[r][v]);
                }
            }
        }
        VINOSTREAM_UNROLL
        for (int r = 0; r < kShortQueries; ++r) {
            finish(r, 0, __builtin_convertvector(sums[r][0], Floats));
            finish(r, kLanes, __builtin_convertvector(sums[r][1], Floats));
        }
    }

    const ShortHead head_;
    const size_t keys_, dims_;
    float* const packed_queries_;
    float* const packed_keys_;
    float* const packed_values_;
    const Strided<float> scores_;
    /// Scores are in bits, and the highest gets the weight `2^top_weight_`.
    float score_scale_ = 1, value_scale_ = 1, top_weight_ = 0;
};

void attend_short(const ShortHead& head, float* scratch, Strided<float> out) {
    const auto run = [&](auto attention) {
        attention.pack();
        for (size_t first = 0; first < head.positions; first += kShortQueries) attention.attend(first, out);
    };
    constexpr size_t kMostNarrowDims = 512;
    if (head.narrow && head.head_dim <= kMostNarrowDims) return run(ShortAttention<kWordProducts>(head, scratch));
    run(ShortAttention<false>(head, scratch));
}

}  // namespace
}  // namespace vinostream::kernels
