#pragma once

#include "kernels/generic/dot_tile.hpp"

// Attention over the paged cache. A position that a query doesn't see gets a weight of exactly 0, and every sum runs
// in the order of positions, so neither the other queries nor the size of the blocks can change a result.
namespace vinostream::kernels {
namespace {

/// The sums take three quarters of the registers, and each query has two at least.
constexpr int kAttentionSums = kRegisters * 3 / 4;
constexpr int kTileQueries = kLanes < 8 ? 6 : kAttentionSums / 2;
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

template <size_t Count, class Cached>
[[gnu::always_inline]] inline void prefetch_cached(const Cached* source) {
    VINOSTREAM_UNROLL
    for (size_t i = 0; i < Count; i += kCacheLine / sizeof(Cached)) __builtin_prefetch(source + i, 0, 2);
}

/// The shorter side of the tile stays in registers: there may be no room for the longer.
template <int Rows, int Vectors>
[[gnu::always_inline]] inline void add_outer_product(Floats (&sums)[Rows][Vectors], auto scalar, auto vector) {
    constexpr bool kVectorsStay = Vectors < Rows;
    VINOSTREAM_UNROLL
    for (int i = 0; i < (kVectorsStay ? Rows : Vectors); ++i) {
        VINOSTREAM_UNROLL
        for (int j = 0; j < (kVectorsStay ? Vectors : Rows); ++j) {
            const int row = kVectorsStay ? i : j, v = kVectorsStay ? j : i;
            sums[row][v] = fma(splat(scalar(row)), vector(v), sums[row][v]);
        }
    }
}

/// While a page's keys are scored, its values are fetched, and while these are summed, keys of the next span. Each
/// step fetches as much as it reads: prefetches that come in bursts are dropped.
template <class Cached, int Queries>
class SpanTile {
public:
    SpanTile(const PageLayout& layout, const float* heads, const Query* queries, Span span, Span next)
        : layout_(layout),
          heads_(heads),
          queries_(queries),
          pages_(span.pages),
          pages_end_(span.pages + span.count),
          next_(next) {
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
        size_t first = 0;
        if constexpr (4 * Queries <= kAttentionSums)
            for (; first + 4 * kLanes <= layout_.value_dim; first += 4 * kLanes) sum_values<4>(first);
        for (; first < layout_.value_dim; first += 2 * kLanes) sum_values<2>(first);
    }

private:
    /// Enough to keep the multipliers busy.
    static constexpr int kFittingPages = kAttentionSums / Queries / kPageVectors;
    static constexpr int kScoredPages = kFittingPages >= 8 ? 8 : kFittingPages >= 4 ? 4 : kFittingPages >= 2 ? 2 : 1;
    static constexpr int kScoredVectors = kScoredPages * kPageVectors;

    float* weights(int q) { return weights_[q] + kPageTokens; }
    const Page* or_last(const Page* page) const { return page < pages_end_ ? page : pages_end_ - 1; }
    static const Cached* keys_of(const Page* page) { return reinterpret_cast<const Cached*>(page->data); }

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

    const PageLayout layout_;
    const float* heads_;
    const Query* queries_;
    const Page* pages_;
    const Page* pages_end_;
    Span next_;
    int begin_ = kSpanTokens;  ///< of what any of the queries sees
    int end_ = 0;
    /// Scores, then weights, by position. A page may stick out at either end.
    alignas(kCacheLine) float weights_[Queries][kSpanTokens + 2 * kPageTokens];
};

void attend_span(const PageLayout& layout, const float* heads, const Query* queries, size_t count, Span span,
                 Span next) {
    for (size_t first = 0, height = 0; first < count; first += height, heads += height * layout.head_dim, next = {}) {
        // Tiles between 6 and the largest are left out, to keep the code small.
        height = count - first >= kTileQueries ? kTileQueries : least(count - first, 6);
        const auto attend = [&](auto tile) {
            if (layout.halves)
                SpanTile<Half, tile.value>(layout, heads, queries + first, span, next).attend();
            else
                SpanTile<float, tile.value>(layout, heads, queries + first, span, next).attend();
        };
        height == kTileQueries ? attend(Count<kTileQueries>{}) : with_count<6>(height, attend);
    }
}

}  // namespace
}  // namespace vinostream::kernels
