#pragma once

#include "kernels/generic/float_tile.hpp"
#include "kernels/generic/word_tile.hpp"

// A narrow page holds integers where they multiply faster than floats, and f16 elsewhere.
namespace vinostream::kernels {
namespace {

void write_page(const PageLayout& layout, const float* key, const float* value, size_t slot, std::byte* page) {
    if (!layout.narrow) return write_floats(layout, key, value, slot, reinterpret_cast<float*>(page));
    if constexpr (kWordProducts)
        write_words(layout, key, value, slot, page);
    else
        write_floats(layout, key, value, slot, reinterpret_cast<Half*>(page));
}

void pack_queries(const PageLayout& layout, float* heads, size_t count) {
    if (!kWordProducts || !layout.narrow) return;
    for (size_t q = 0; q < count; ++q) pack_query_words(heads + q * layout.head_dim, layout.head_dim);
}

template <int Queries>
void attend_tile(const PageLayout& layout, const float* heads, const Query* queries, Span span, Span next) {
    if (!layout.narrow) return FloatTile<float, Queries>(layout, heads, queries, span, next).attend();
    if constexpr (kWordProducts)
        WordTile<Queries>(layout, heads, queries, span, next).attend();
    else
        FloatTile<Half, Queries>(layout, heads, queries, span, next).attend();
}

void attend_span(const PageLayout& layout, const float* heads, const Query* queries, size_t count, Span span,
                 Span next) {
    for (size_t first = 0, height = 0; first < count; first += height, heads += height * layout.head_dim, next = {}) {
        // Tiles between 6 and the largest are left out, to keep the code small.
        height = count - first >= kTileQueries ? kTileQueries : least(count - first, 6);
        const auto attend = [&](auto tile) { attend_tile<tile.value>(layout, heads, queries + first, span, next); };
        height == kTileQueries ? attend(Count<kTileQueries>{}) : with_count<6>(height, attend);
    }
}

}  // namespace
}  // namespace vinostream::kernels
