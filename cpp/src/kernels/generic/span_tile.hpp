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

template <size_t Count, class Cached>
[[gnu::always_inline]] inline void prefetch_cached(const Cached* source) {
    VINOSTREAM_UNROLL
    for (size_t i = 0; i < Count; i += kCacheLine / sizeof(Cached)) __builtin_prefetch(source + i, 0, 2);
}

/// The shorter side of the tile stays in registers: there may be no room for the longer.
template <class Sum, int Rows, int Vectors>
[[gnu::always_inline]] inline void each_product(Sum (&)[Rows][Vectors], auto add) {
    constexpr bool kVectorsStay = Vectors < Rows;
    VINOSTREAM_UNROLL
    for (int i = 0; i < (kVectorsStay ? Rows : Vectors); ++i) {
        VINOSTREAM_UNROLL
        for (int j = 0; j < (kVectorsStay ? Vectors : Rows); ++j) kVectorsStay ? add(i, j) : add(j, i);
    }
}

/// A few queries' attention to one span.
///
/// While a page's keys are scored, its values are fetched, and while these are summed, keys of the next span. Each
/// step fetches as much as it reads: prefetches that come in bursts are dropped.
template <int Queries>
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

protected:
    /// Enough to keep the multipliers busy.
    static constexpr int kFittingPages = kAttentionSums / Queries / kPageVectors;
    static constexpr int kScoredPages = kFittingPages >= 8 ? 8 : kFittingPages >= 4 ? 4 : kFittingPages >= 2 ? 2 : 1;
    static constexpr int kScoredVectors = kScoredPages * kPageVectors;

    float* weights(int q) { return weights_[q] + kPageTokens; }
    const Page* or_last(const Page* page) const { return page < pages_end_ ? page : pages_end_ - 1; }

    /// Sets those that the query doesn't see to minus infinity, and gives the largest.
    float mask_scores(int q) {
        const Query& query = queries_[q];
        Floats tops = splat(-kInfinity);
        for (int i = begin_ / kLanes * kLanes; i < end_; i += kLanes) {
            Floats score = load(weights(q) + i);
            if (i < query.begin || i + kLanes > query.end) {
                const Ints position = lane_numbers() + i;
                score = (position >= query.begin) & (position < query.end) ? score : splat(-kInfinity);
                store(weights(q) + i, score);
            }
            tops = max(score, tops);
        }
        return largest_of(tops);
    }

    /// Calls `sum(Count<vectors>, first column)` along a value.
    void along_values(auto sum) {
        size_t first = 0;
        if constexpr (4 * Queries <= kAttentionSums)
            for (; first + 4 * kLanes <= layout_.value_dim; first += 4 * kLanes) sum(Count<4>{}, first);
        for (; first < layout_.value_dim; first += 2 * kLanes) sum(Count<2>{}, first);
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

}  // namespace
}  // namespace vinostream::kernels
