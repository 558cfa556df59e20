#pragma once

#include "kernels/generic/vectors.hpp"

// Attention over the paged cache. A position that a query doesn't see gets a weight of exactly 0, and every sum runs
// in the order of positions, so neither the other queries nor the size of the blocks can change a result.
namespace vinostream::kernels {
namespace {

/// Each query sums into two vectors at a time, and 12 sums keep the multipliers busy.
constexpr int kTileQueries = 6;
constexpr int kPageVectors = kPageTokens / kLanes;

using Half = std::uint16_t;

Floats load_cached(const float* source) {
    return load(source);
}

Floats load_cached(const Half* source) {
    return load_halves(source);
}

// Stale slots are multiplied by 0, so the cache must never hold anything that is not finite.
void store_cached(float* out, Floats x) {
    store(out, clamp(x, -3e38f, 3e38f));
}

void store_cached(Half* out, Floats x) {
    store_halves(out, clamp(x, -65504, 65504));
}

template <class Cached>
void write_page_as(const PageLayout& layout, const float* key, const float* value, size_t slot, Cached* keys) {
    Cached* values = keys + layout.head_dim * kPageTokens + slot * layout.value_dim;
    along(layout.head_dim, [&](auto at) {
        Cached narrowed[kLanes];
        store_cached(narrowed, at.read(key));
        for (size_t lane = 0; lane < kLanes && at.offset + lane < layout.head_dim; ++lane)
            keys[(at.offset + lane) * kPageTokens + slot] = narrowed[lane];
        store_cached(values + at.offset, at.read(value));
    });
}

void write_page(const PageLayout& layout, const float* key, const float* value, size_t slot, std::byte* page) {
    if (layout.halves) return write_page_as(layout, key, value, slot, reinterpret_cast<Half*>(page));
    write_page_as(layout, key, value, slot, reinterpret_cast<float*>(page));
}

template <class Cached, int Queries>
class SpanTile {
public:
    SpanTile(const PageLayout& layout, const Query* queries, const Page* pages, size_t page_count)
        : layout_(layout), queries_(queries), pages_(pages), pages_end_(pages + page_count) {
        for (int q = 0; q < Queries; ++q) {
            if (queries[q].begin >= queries[q].end) continue;
            if (queries[q].begin < begin_) begin_ = queries[q].begin;
            if (queries[q].end > end_) end_ = queries[q].end;
        }
        while (pages_ < pages_end_ && pages_->end <= begin_) ++pages_;
        while (pages_ < pages_end_ && pages_end_[-1].begin >= end_) --pages_end_;
    }

    void attend() {
        for (const Page* page = pages_; page < pages_end_; page += kScoredPages) score(page);
        for (int q = 0; q < Queries; ++q) weigh(q);
        for (size_t first = 0; first < layout_.value_dim; first += 2 * kLanes) sum_values(first);
    }

private:
    static constexpr int kScoredPages = kPageVectors > 1 ? 1 : 2;
    static constexpr int kScoredVectors = kScoredPages * kPageVectors;

    float* weights(int q) { return weights_[q] + kPageTokens; }
    const Page* or_last(const Page* page) const { return page < pages_end_ ? page : pages_end_ - 1; }
    static const Cached* keys_of(const Page* page) { return reinterpret_cast<const Cached*>(page->data); }

    // All slots of a page are scored. The next page overwrites those that lie beyond its end.
    void score(const Page* first) {
        const Cached *keys[kScoredPages], *next[kScoredPages];
        for (int p = 0; p < kScoredPages; ++p) {
            keys[p] = keys_of(or_last(first + p));
            next[p] = keys_of(or_last(first + p + kScoredPages));
        }
        Floats sums[Queries][kScoredVectors] = {};
        for (size_t d = 0; d < layout_.head_dim; ++d) {
            VINOSTREAM_UNROLL
            for (int v = 0; v < kScoredVectors; ++v) {
                // At twice the pace, to fetch the next page's values along with its keys.
                if (v % kPageVectors == 0) __builtin_prefetch(next[v / kPageVectors] + 2 * d * kPageTokens);
                const Floats key = load_cached(keys[v / kPageVectors] + d * kPageTokens + v % kPageVectors * kLanes);
                VINOSTREAM_UNROLL
                for (int q = 0; q < Queries; ++q) sums[q][v] = fma(splat(queries_[q].values[d]), key, sums[q][v]);
            }
        }
        VINOSTREAM_UNROLL
        for (int v = 0; v < kScoredVectors; ++v) {
            const int position = or_last(first + v / kPageVectors)->begin + v % kPageVectors * kLanes;
            VINOSTREAM_UNROLL
            for (int q = 0; q < Queries; ++q) store(weights(q) + position, sums[q][v]);
        }
    }

    void weigh(int q) {
        const Query& query = queries_[q];
        const int start = begin_ / kLanes * kLanes;
        Floats tops = splat(-kInfinity), sums{};
        for (int i = start; i < end_; i += kLanes) {
            const Ints position = lane_numbers() + i;
            const Ints seen = (position >= query.begin) & (position < query.end);
            const Floats score = seen ? load(weights(q) + i) : splat(-kInfinity);
            store(weights(q) + i, score);
            tops = max(score, tops);
        }
        const float top = largest_of(tops);
        for (int i = start; i < end_; i += kLanes) {
            // Flushed at e^-60, so that no product with a value is subnormal.
            const Floats distance = load(weights(q) + i) - top;
            const Floats weight = distance > -60.f ? exp(distance) : Floats{};
            store(weights(q) + i, weight);
            sums += weight;
        }
        query.partial[layout_.value_dim] = top;
        query.partial[layout_.value_dim + 1] = sum_of(sums);
    }

    void sum_values(size_t first) {
        const size_t value_dim = layout_.value_dim;
        Floats sums[Queries][2] = {};
        for (const Page* page = pages_; page < pages_end_; ++page) {
            const int begin = page->begin > begin_ ? page->begin : begin_, end = page->end < end_ ? page->end : end_;
            const Cached* row =
                keys_of(page) + layout_.head_dim * kPageTokens + (begin - page->begin) * value_dim + first;
            for (int position = begin; position < end; ++position, row += value_dim) {
                const Floats low = load_cached(row), high = load_cached(row + kLanes);
                VINOSTREAM_UNROLL
                for (int q = 0; q < Queries; ++q) {
                    const Floats weight = splat(weights(q)[position]);
                    sums[q][0] = fma(weight, low, sums[q][0]);
                    sums[q][1] = fma(weight, high, sums[q][1]);
                }
            }
        }
        VINOSTREAM_UNROLL
        for (int q = 0; q < Queries; ++q) {
            store(queries_[q].partial + first, sums[q][0]);
            store(queries_[q].partial + first + kLanes, sums[q][1]);
        }
    }

    const PageLayout layout_;
    const Query* queries_;
    const Page* pages_;
    const Page* pages_end_;
    int begin_ = kSpanTokens;  ///< of what any of the queries sees
    int end_ = 0;
    /// Scores, then weights, by position. A page may stick out at either end.
    alignas(kCacheLine) float weights_[Queries][kSpanTokens + 2 * kPageTokens];
};

void attend_span(const PageLayout& layout, const Query* queries, size_t count, const Page* pages, size_t page_count) {
    for (size_t first = 0; first < count; first += kTileQueries) {
        with_count<kTileQueries>(count - first, [&](auto tile) {
            if (layout.halves)
                SpanTile<Half, tile.value>(layout, queries + first, pages, page_count).attend();
            else
                SpanTile<float, tile.value>(layout, queries + first, pages, page_count).attend();
        });
    }
}

}  // namespace
}  // namespace vinostream::kernels
