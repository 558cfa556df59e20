#pragma once

#include "kernels/generic/span_tile.hpp"

// Attention in f32. A page holds the keys `[head_dim, kPageTokens]`, then the values `[kPageTokens, value_dim]`.
namespace vinostream::kernels {
namespace {

using Half = std::uint16_t;

Floats load_cached(const float* source) {
    return load(source);
}

inline Floats load_cached(const Half* source) {
    return load_halves(source);
}

// Stale slots are multiplied by 0, so the cache must never hold anything that is not finite.
void store_cached(float* out, Floats x) {
    store(out, clamp(x, -3e38f, 3e38f));
}

inline void store_cached(Half* out, Floats x) {
    store_halves(out, clamp(x, -65504, 65504));
}

template <class Cached>
void write_floats(const PageLayout& layout, const float* key, const float* value, size_t slot, Cached* keys) {
    Cached* values = keys + layout.head_dim * kPageTokens + slot * layout.value_dim;
    along(layout.head_dim, [&](auto at) {
        Cached narrowed[kLanes];
        store_cached(narrowed, at.read(key));
        for (size_t lane = 0; lane < kLanes && at.offset + lane < layout.head_dim; ++lane)
            keys[(at.offset + lane) * kPageTokens + slot] = narrowed[lane];
        store_cached(values + at.offset, at.read(value));
    });
}

template <class Cached, int Queries>
class FloatTile : SpanTile<Queries> {
    using Base = SpanTile<Queries>;
    using Base::begin_, Base::end_, Base::heads_, Base::layout_, Base::next_, Base::pages_, Base::pages_end_;
    using Base::kScoredPages, Base::kScoredVectors, Base::or_last, Base::queries_, Base::weights;

public:
    using Base::Base;

    void attend() {
        for (const Page* page = pages_; page < pages_end_; page += kScoredPages) score(page);
        for (int q = 0; q < Queries; ++q) weigh(q);
        Base::along_values([this](auto vectors, size_t first) { sum_values<vectors.value>(first); });
    }

private:
    static const Cached* keys_of(const Page* page) { return reinterpret_cast<const Cached*>(page->data); }

    template <int Vectors>
    [[gnu::always_inline]] static void add_outer_product(Floats (&sums)[Queries][Vectors], auto scalar, auto vector) {
        each_product(sums, [&](int q, int v) { sums[q][v] = fma(splat(scalar(q)), vector(v), sums[q][v]); });
    }

    // All slots of a page are scored. The next page overwrites those that lie beyond its end.
    [[gnu::noinline]] void score(const Page* first) {
        const size_t dims = layout_.head_dim;
        const Cached* keys[kScoredPages];
        for (int p = 0; p < kScoredPages; ++p) keys[p] = keys_of(or_last(first + p));
        Floats sums[Queries][kScoredVectors] = {};
        RowCursor<Queries> heads({reinterpret_cast<const std::byte*>(heads_), dims * sizeof(float)});
        for (size_t d = 0; d < dims; ++d, heads.advance(sizeof(float))) {
            VINOSTREAM_UNROLL
            for (int p = 0; p < kScoredPages; ++p) prefetch_cached<kPageTokens>(keys[p] + (dims + d) * kPageTokens);
            const auto key = [&](int v) {
                return load_cached(keys[v / kPageVectors] + d * kPageTokens + v % kPageVectors * kLanes);
            };
            add_outer_product(
                sums, [&](int q) { return load<float>(heads[q]); }, key);
        }
        VINOSTREAM_UNROLL
        for (int v = 0; v < kScoredVectors; ++v) {
            const int position = or_last(first + v / kPageVectors)->begin + v % kPageVectors * kLanes;
            VINOSTREAM_UNROLL
            for (int q = 0; q < Queries; ++q) store(weights(q) + position, sums[q][v]);
        }
    }

    void weigh(int q) {
        const float top = Base::mask_scores(q);
        Floats sums{};
        for (int i = begin_ / kLanes * kLanes; i < end_; i += kLanes) {
            // Flushed at e^-60, so that no product with a value is subnormal.
            const Floats distance = load(weights(q) + i) - top;
            const Floats weight = distance > -60.f ? exp(distance) : Floats{};
            store(weights(q) + i, weight);
            sums += weight;
        }
        queries_[q].partial[layout_.value_dim] = top;
        queries_[q].partial[layout_.value_dim + 1] = sum_of(sums);
    }

    template <int Vectors>
    [[gnu::noinline]] void sum_values(size_t first) {
        const size_t value_dim = layout_.value_dim;
        Floats sums[Queries][Vectors] = {};
        for (const Page* page = pages_; page < pages_end_; ++page) {
            const size_t index = page - pages_;
            const Cached* ahead = keys_of(index < next_.count ? next_.pages + index : page) + first * kPageTokens;
            const int begin = page->begin > begin_ ? page->begin : begin_, end = page->end < end_ ? page->end : end_;
            const Cached* row =
                keys_of(page) + layout_.head_dim * kPageTokens + (begin - page->begin) * value_dim + first;
            for (int position = begin; position < end; ++position, row += value_dim, ahead += Vectors * kLanes) {
                prefetch_cached<Vectors * kLanes>(ahead);
                add_outer_product(
                    sums, [&](int q) { return weights(q)[position]; },
                    [&](int v) { return load_cached(row + v * kLanes); });
            }
        }
        VINOSTREAM_UNROLL
        for (int q = 0; q < Queries; ++q) {
            VINOSTREAM_UNROLL
            for (int v = 0; v < Vectors; ++v) store(queries_[q].partial + first + v * kLanes, sums[q][v]);
        }
    }
};

}  // namespace
}  // namespace vinostream::kernels
