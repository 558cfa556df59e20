#pragma once

#include "kernels/generic/span_tile.hpp"

// Attention in 16-bit integers, where one instruction multiplies twice as many of those as of floats. A page holds the
// keys `[head_dim / 2, kPageTokens, 2]`, the values `[kPageTokens / 2, value_dim, 2]`, and then a scale for each key
// and each value, as bfloats.
//
// No sum can overflow. Keys and queries are scaled by their length, which bounds their product (Cauchy-Schwarz), and a
// span's weights by their sum.
namespace vinostream::kernels {
namespace {

using Word = std::int16_t;
using NarrowInts = Word __attribute__((vector_size(sizeof(Ints) / 2)));

/// With room for the errors of rounding.
constexpr float kLargestWord = 32000;

inline NarrowInts to_words(Floats x) {
    return __builtin_convertvector(nearest(x), NarrowInts);
}

inline Floats finite(Floats x) {
    return clamp(x, -1e15f, 1e15f);
}

inline float length_of(const float* row, size_t size) {
    Floats squares{};
    along(size, [&](auto at) { squares = fma(finite(at.read(row)), finite(at.read(row)), squares); });
    return sqrt(splat(sum_of(squares)))[0];
}

/// A bfloat that brings `bound` within a word.
inline float scale_for(float bound) {
    const float exact = bound / kLargestWord + 1e-15f;
    const std::uint32_t bits = (load<std::uint32_t>(&exact) + 0xffff) & 0xffff0000;
    return load<float>(&bits);
}

inline void write_words(const PageLayout& layout, const float* key, const float* value, size_t slot, std::byte* page) {
    Word* keys = reinterpret_cast<Word*>(page);
    Word* values = keys + layout.head_dim * kPageTokens;
    Word* scales = values + layout.value_dim * kPageTokens;
    Floats largest{};
    along(layout.head_dim, [&](auto at) { largest = max(abs(finite(at.read(value))), largest); });
    const float key_scale = scale_for(length_of(key, layout.head_dim)), value_scale = scale_for(largest_of(largest));
    scales[slot] = static_cast<Word>(load<std::uint32_t>(&key_scale) >> 16);
    scales[kPageTokens + slot] = static_cast<Word>(load<std::uint32_t>(&value_scale) >> 16);
    along(layout.head_dim, [&](auto at) {
        const NarrowInts of_key = to_words(finite(at.read(key)) / key_scale);
        const NarrowInts of_value = to_words(finite(at.read(value)) / value_scale);
        for (size_t lane = 0, d = at.offset; lane < kLanes && d < layout.head_dim; ++lane, ++d) {
            keys[(d / 2 * kPageTokens + slot) * 2 + d % 2] = of_key[lane];
            values[(slot / 2 * layout.value_dim + d) * 2 + slot % 2] = of_value[lane];
        }
    });
}

/// In place: the words take the first half of the row, and their scale follows.
inline void pack_query_words(float* row, size_t size) {
    const float scale = scale_for(length_of(row, size));
    along(size, [&](auto at) {
        const NarrowInts words = to_words(finite(at.read(row)) / scale);
        __builtin_memcpy(row + at.offset / 2, &words, least(kLanes, size - at.offset) * sizeof(Word));
    });
    row[size / 2] = scale;
}

/// As `FloatTile`, two columns at a time.
template <int Queries>
class WordTile : SpanTile<Queries> {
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
    Word* words(int q) { return words_[q] + kPageTokens; }
    float* value_scales() { return value_scales_ + kPageTokens; }
    static const Word* keys_of(const Page* page) { return reinterpret_cast<const Word*>(page->data); }

    template <int Vectors>
    [[gnu::always_inline]] static void add_pairs(Ints (&sums)[Queries][Vectors], auto pair, auto vector) {
        each_product(sums, [&](int q, int v) { sums[q][v] = dot_words(sums[q][v], vector(v), pair(q) - Ints{}); });
    }

    [[gnu::noinline]] void score(const Page* first) {
        const size_t dims = layout_.head_dim;
        const Word* keys[kScoredPages];
        for (int p = 0; p < kScoredPages; ++p) {
            keys[p] = keys_of(or_last(first + p));
            __builtin_prefetch(keys[p] + (dims + layout_.value_dim) * kPageTokens);
        }
        Ints sums[Queries][kScoredVectors] = {};
        RowCursor<Queries> heads({reinterpret_cast<const std::byte*>(heads_), dims * sizeof(float)});
        for (size_t d = 0; d < dims; d += 2, heads.advance(2 * sizeof(Word))) {
            VINOSTREAM_UNROLL
            for (int p = 0; p < kScoredPages; ++p) prefetch_cached<2 * kPageTokens>(keys[p] + (dims + d) * kPageTokens);
            const auto key = [&](int v) {
                return load<Ints>(keys[v / kPageVectors] + d * kPageTokens + v % kPageVectors * 2 * kLanes);
            };
            add_pairs(
                sums, [&](int q) { return load<std::int32_t>(heads[q]); }, key);
        }
        VINOSTREAM_UNROLL
        for (int v = 0; v < kScoredVectors; ++v) {
            const int slot = v % kPageVectors * kLanes, position = or_last(first + v / kPageVectors)->begin + slot;
            const Word* scales = keys[v / kPageVectors] + (dims + layout_.value_dim) * kPageTokens + slot;
            const Floats key_scales = load_bfloats(scales);
            store(value_scales() + position, load_bfloats(scales + kPageTokens));
            VINOSTREAM_UNROLL
            for (int q = 0; q < Queries; ++q)
                store(weights(q) + position, to_floats(sums[q][v]) * key_scales * load<float>(heads[q]));
        }
    }

    /// The weights take in the values' scales.
    void weigh(int q) {
        const int start = begin_ / kLanes * kLanes;
        const float top = Base::mask_scores(q);
        Floats sums{}, scaled_sums{};
        for (int i = start; i < end_; i += kLanes) {
            const Floats distance = load(weights(q) + i) - top, weight = short_exp(distance);
            const Ints counts = distance > -20.f;
            const Floats scaled = counts ? weight * load(value_scales() + i) : Floats{};
            store(weights(q) + i, scaled);
            sums += counts ? weight : Floats{};
            scaled_sums += scaled;
        }
        scales_[q] = sum_of(scaled_sums) / kLargestWord + 1e-30f;
        const float inverse = 1 / scales_[q];
        words(q)[start - 1] = 0;
        for (int i = start; i < end_; i += kLanes) store(words(q) + i, to_words(load(weights(q) + i) * inverse));
        queries_[q].partial[layout_.value_dim] = top;
        queries_[q].partial[layout_.value_dim + 1] = sum_of(sums);
    }

    template <int Vectors>
    [[gnu::noinline]] void sum_values(size_t first) {
        const size_t value_dim = layout_.value_dim;
        Ints sums[Queries][Vectors] = {};
        for (const Page* page = pages_; page < pages_end_; ++page) {
            const size_t index = page - pages_;
            const Word* ahead = keys_of(index < next_.count ? next_.pages + index : page) + first * kPageTokens;
            const int slot = begin_ > page->begin ? (begin_ - page->begin) & ~1 : 0;
            const int end = page->end < end_ ? page->end : end_;
            const Word* row = keys_of(page) + layout_.head_dim * kPageTokens + slot * value_dim + 2 * first;
            const auto values = [&](int v) { return load<Ints>(row + v * 2 * kLanes); };
            int position = page->begin + slot;
            for (; position + 1 < end; position += 2, row += 2 * value_dim, ahead += 2 * Vectors * kLanes) {
                prefetch_cached<2 * Vectors * kLanes>(ahead);
                add_pairs(
                    sums, [&](int q) { return load<std::int32_t>(words(q) + position); }, values);
            }
            if (position < end)  // its neighbour is stale, and gets a weight of 0
                add_pairs(
                    sums, [&](int q) { return std::int32_t{words(q)[position]}; }, values);
        }
        VINOSTREAM_UNROLL
        for (int q = 0; q < Queries; ++q) {
            VINOSTREAM_UNROLL
            for (int v = 0; v < Vectors; ++v)
                store(queries_[q].partial + first + v * kLanes, to_floats(sums[q][v]) * scales_[q]);
        }
    }

    float scales_[Queries];
    alignas(kCacheLine) float value_scales_[kSpanTokens + 2 * kPageTokens];
    alignas(kCacheLine) Word words_[Queries][kSpanTokens + 2 * kPageTokens];
};

}  // namespace
}  // namespace vinostream::kernels
