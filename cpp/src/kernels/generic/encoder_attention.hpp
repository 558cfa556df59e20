#pragma once

#include "kernels/generic/dot_tile.hpp"
#include "kernels/generic/pack_activations.hpp"

// FlashAttention in 8 bits, transposed: a lane is a query, and keys and values are broadcast. Maxima and sums over the
// keys then cross no lanes, and the probabilities come out as the weights of the second product. Each span of keys is
// rounded relative to its own peak, so faint stretches keep their bits.
namespace vinostream::kernels {
namespace {

constexpr int kFlashRows = kRegisters / 4;
constexpr int kFlashVectors = 3;
constexpr size_t kFlashQueries = kFlashVectors * kLanes;
constexpr size_t kFlashKeys = 96;
constexpr size_t kMaxHeadDim = EncoderAttention::kMaxHeadDim;

/// A packed head: the keys `[positions][dims]` and the values `[positions / 4][dims][4]` as bytes, a `RowScale` for
/// each key, and a scale and a mean for each dimension of the values.
struct EncoderHead {
    size_t dims, positions;
    size_t values = positions * dims;
    size_t key_scales = 2 * values;
    size_t value_scales = key_scales + positions * sizeof(RowScale);
    size_t means = value_scales + dims * sizeof(float);

    explicit EncoderHead(const HeadShape& shape)
        : dims(round_up(shape.head_dim, kGroupColumns)), positions(round_up(shape.positions, 8)) {}
};

size_t encoder_head_bytes(const HeadShape& shape) {
    const EncoderHead layout(shape);
    return layout.means + layout.dims * sizeof(float);
}

// Much of a key or a value is the same at every position, and would use up the 8 bits. The keys' mean moves all
// scores alike, so it can go. The values' mean is added back, since the weights sum to 1.
[[gnu::flatten]] void pack_encoder_head(const HeadShape& shape, Strided<const float> keys, Strided<const float> values,
                                        std::byte* head) {
    constexpr size_t kRowsAhead = 8;
    const EncoderHead layout(shape);
    const size_t dims = shape.head_dim, positions = shape.positions;
    alignas(kCacheLine) float key_means[kMaxHeadDim] = {}, means[kMaxHeadDim] = {}, inverses[kMaxHeadDim] = {};
    alignas(kCacheLine) float lows[kMaxHeadDim], highs[kMaxHeadDim], row[kMaxHeadDim];
    for (size_t i = 0; i < kMaxHeadDim; ++i) highs[i] = -(lows[i] = kInfinity);
    const float share = 1.f / static_cast<float>(positions);
    for (size_t i = 0; i < positions; ++i) {
        along(dims, [&](auto at) {
            __builtin_prefetch(keys[i + kRowsAhead] + at.offset);
            __builtin_prefetch(values[i + kRowsAhead] + at.offset);
            const Floats value = at.read(values[i]);
            at.write(key_means, fma(at.read(keys[i]), splat(share), at.read(key_means)));
            at.write(means, fma(value, splat(share), at.read(means)));
            at.write(lows, min(value, at.read(lows)));
            at.write(highs, max(value, at.read(highs)));
        });
    }
    __builtin_memset(head, 0, encoder_head_bytes(shape));
    along(dims, [&](auto at) {
        const Floats mean = at.read(means);
        const Floats peak = max(max(at.read(highs) - mean, mean - at.read(lows)), splat(kSmallestPeak));
        at.write(inverses, 127 / peak);
        at.write(reinterpret_cast<float*>(head + layout.value_scales), peak / 127);
        at.write(reinterpret_cast<float*>(head + layout.means), mean);
    });
    for (size_t i = 0; i < layout.positions; ++i) {
        RowScale scale{kInfinity, -1};  // padding scores minus infinity
        if (i < positions) {
            along(dims, [&](auto at) {
                __builtin_prefetch(keys[i + kRowsAhead] + at.offset);
                at.write(row, at.read(keys[i]) - at.read(key_means));
            });
            scale = pack_row(row, dims, row, nullptr, head + i * layout.dims);
        }
        store(head + layout.key_scales + i * sizeof scale, scale);
    }
    for (size_t first = 0; first < positions; first += 4) {
        along(dims, [&](auto at) {
            Ints four[4];
            VINOSTREAM_UNROLL
            for (size_t i = 0; i < 4; ++i) {
                __builtin_prefetch(values[first + i + kRowsAhead] + at.offset);
                four[i] =
                    nearest((at.read(values[least(first + i, positions - 1)]) - at.read(means)) * at.read(inverses));
            }
            store(head + layout.values + first * layout.dims + 4 * at.offset, join_bytes(four));
        });
    }
}

/// A few queries on their way through a head.
class FlashTile {
public:
    FlashTile(const HeadShape& shape, const std::byte* head, size_t count, Strided<const float> queries)
        : shape_(shape), layout_(shape), head_(head) {
        // Both sides' turns multiply a score by 8.
        const float scale = kLog2e / kGroupColumns / __builtin_sqrtf(static_cast<float>(shape.head_dim));
        alignas(kCacheLine) float turned[kMaxHeadDim];
        alignas(kCacheLine) std::byte bytes[kLanes][kMaxHeadDim];
        for (int v = 0; v < kFlashVectors; ++v) {
            for (int lane = 0; lane < kLanes; ++lane) {
                const float* query = queries[least(v * kLanes + lane, count - 1)];
                scales_[v][lane] = pack_row(query, shape.head_dim, turned, nullptr, bytes[lane]).scale * scale;
            }
            for (size_t first = 0; first < layout_.dims / 4; first += kLanes) {
                Floats x[kLanes];
                VINOSTREAM_UNROLL
                for (int i = 0; i < kLanes; ++i) x[i] = load(bytes[i] + 4 * first);
                transpose(x);
                VINOSTREAM_UNROLL
                for (int i = 0; i < kLanes; ++i) queries_[first + i][v] = (Ints)((Bytes)x[i] + kByteOffset);
            }
            tops_[v] = splat(-kInfinity);
            totals_[v] = Floats{};
            for (size_t d = 0; d < layout_.dims; ++d) sums_[d][v] = Floats{};
        }
    }

    void attend() {
        for (size_t first = 0, end = 0; first < layout_.positions; first = end) {
            const bool tail = first >= shape_.tail.begin;
            end = least(first + kFlashKeys, tail ? layout_.positions : least(layout_.positions, shape_.tail.begin));
            score(first, end - first);
            weigh(end - first, tail ? shape_.tail.weight : 1);
            sum_values(first, end - first);
        }
    }

    void finish(size_t count, Strided<float> out) const {
        const auto* scales = reinterpret_cast<const float*>(head_ + layout_.value_scales);
        const auto* means = reinterpret_cast<const float*>(head_ + layout_.means);
        for (size_t v = 0; v * kLanes < count; ++v) {
            const Floats share = 1 / totals_[v];
            along(shape_.head_dim, [&](auto at) {
                Floats x[kLanes];
                VINOSTREAM_UNROLL
                for (int i = 0; i < kLanes; ++i) x[i] = sums_[at.offset + i][v] * share;
                transpose(x);
                VINOSTREAM_UNROLL
                for (int i = 0; i < kLanes; ++i)
                    if (v * kLanes + i < count)
                        at.write(out[v * kLanes + i], fma(x[i], at.read(scales), at.read(means)));
            });
        }
    }

private:
    using Tile = DotTile<kFlashRows, kFlashVectors>;

    /// Leaves out the queries' scales, which change no order.
    [[gnu::noinline, gnu::flatten]] void score(size_t first, size_t keys) {
        const auto* scales = reinterpret_cast<const RowScale*>(head_ + layout_.key_scales) + first;
        const size_t dims = layout_.dims;
        const std::byte* bytes = head_ + first * dims;
        Floats peaks[kFlashVectors];
        for (Floats& peak : peaks) peak = splat(-kInfinity);
        for (size_t key = 0; key < keys; key += kFlashRows) {
            Tile tile;
            tile.each([&](int row, int, Ints& sum) { sum = scales[key + row].first_sum - Ints{}; });
            RowCursor<kFlashRows> rows({bytes + key * dims, dims});
            for (size_t line = 0; line < dims / 4; line += 8, rows.advance(32)) {
                VINOSTREAM_UNROLL
                for (int i = 0; i < 8; ++i)
                    tile.add([&](int v) { return &queries_[line + i][v]; }, [&](int row) { return rows[row] + 4 * i; });
            }
            tile.each([&](int row, int v, Ints& sum) {
                peaks[v] = max(scores_[key + row][v] = to_floats(sum) * scales[key + row].scale, peaks[v]);
            });
        }
        for (int v = 0; v < kFlashVectors; ++v) peaks_[v] = peaks[v];
    }

    /// A power of two, from its exponent in a float's own fixed point, as Schraudolph has it. A parabola corrects the
    /// straight line between whole exponents, to within 0.5%. The result is rounded to the low byte.
    static Ints byte_exp2(Floats exponent) {
        const Ints line = nearest(max(exponent, splat(0x1p29f)));
        const Floats mantissa = (Floats)((line & 0x007fffff) | 0x3f800000);
        const Floats correction = fma(fma(splat(0.22587f), mantissa, splat(-0.66775f)), mantissa, splat(1.43697f));
        return (Ints)fma((Floats)line, correction, splat(0x1p23f));
    }

    [[gnu::noinline, gnu::flatten]] void weigh(size_t keys, float weight) {
        // The peak becomes 253, or half of that where the weights are signed.
        constexpr float kPeak = (kSignedWeights ? 133 : 134) + 0.98f;
        for (int v = 0; v < kFlashVectors; ++v) {
            const Floats slope = scales_[v] * 0x1p23f, peak = peaks_[v];
            const Floats offset = fma(peak, -slope, splat(kPeak * 0x1p23f));
            Ints total{};
            for (size_t key = 0; key < keys; key += 4) {
                Ints p[4];
                VINOSTREAM_UNROLL
                for (int i = 0; i < 4; ++i) p[i] = byte_exp2(fma(scores_[key + i][v], slope, offset));
                const Ints bytes = (p[0] & 255) | p[1] << 8 | p[2] << 16 | p[3] << 24;
                weights_[key / 4][v] = bytes;
                total = dot(total, bytes, 0x01010101 - Ints{});
            }
            const Floats top = max(peak, tops_[v]), to_nats = scales_[v] * (1 / kLog2e);
            kept_[v] = faded((tops_[v] - top) * to_nats);
            added_[v] = faded((peak - top) * to_nats) * weight;
            totals_[v] = fma(totals_[v], kept_[v], to_floats(total) * added_[v]);
            tops_[v] = top;
        }
    }

    /// Flushed early, so that no sum becomes subnormal.
    static Floats faded(Floats distance) { return distance > -30.f ? exp(distance) : Floats{}; }

    [[gnu::noinline, gnu::flatten]] void sum_values(size_t first, size_t keys) {
        const size_t dims = layout_.dims;
        const std::byte* bytes = head_ + layout_.values + first * dims;
        for (size_t d = 0; d < shape_.head_dim; d += kFlashRows) {
            Tile tile{};
            _Pragma("GCC unroll 2") for (size_t line = 0; line < keys / 4; ++line)
                tile.add([&](int v) { return &weights_[line][v]; },
                         [&](int row) { return bytes + 4 * (line * dims + d + row); });
            tile.each([&](int row, int v, Ints& sum) {
                sums_[d + row][v] = fma(sums_[d + row][v], kept_[v], to_floats(sum) * added_[v]);
            });
        }
    }

    const HeadShape shape_;
    const EncoderHead layout_;
    const std::byte* head_;
    Floats scales_[kFlashVectors];
    Floats peaks_[kFlashVectors];  ///< of the current span
    Floats tops_[kFlashVectors];   ///< of all spans so far
    Floats kept_[kFlashVectors];   ///< the factor of the sums so far
    Floats added_[kFlashVectors];  ///< and that of the span's
    Floats totals_[kFlashVectors];
    Ints queries_[kMaxHeadDim / 4][kFlashVectors];
    Floats scores_[kFlashKeys][kFlashVectors];
    Ints weights_[kFlashKeys / 4][kFlashVectors];
    Floats sums_[kMaxHeadDim][kFlashVectors];
};

void attend_encoder_head(const HeadShape& shape, const std::byte* head, size_t count, Strided<const float> queries,
                         Strided<float> out) {
    for (size_t first = 0; first < count; first += kFlashQueries) {
        const size_t height = least(kFlashQueries, count - first);
        FlashTile tile(shape, head, height, {queries[first], queries.stride});
        for (size_t row = first; row < first + height; ++row) {
            prefetch(out[row], shape.head_dim);
            prefetch(queries[row + kFlashQueries], shape.head_dim);
        }
        tile.attend();
        tile.finish(height, {out[first], out.stride});
    }
}

}  // namespace
}  // namespace vinostream::kernels
