#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/cache.hpp"
#include "graph/layers.hpp"
#include "graph/rotary.hpp"
#include "platform/parallel.hpp"

namespace vinostream {

/// Of the keys and values.
struct HeadSizes {
    std::size_t count;
    std::size_t size;

    bool operator==(const HeadSizes&) const = default;
};

/// Causal attention over `[queries | keys | values]`.
struct Attention {
    /// Applied to each head, before the rotation.
    std::optional<Norm> query_norm;
    std::optional<Norm> key_norm;
    std::optional<Norm> value_norm;
    std::shared_ptr<Rotary> rotary;
    /// By default, one over the square root of a head's size.
    std::optional<float> scale;
    /// How many positions a token sees, its own included. 0 for all.
    std::size_t window = 0;
    /// By default, the architecture's.
    std::optional<HeadSizes> heads;

    /// The input ends with a gate for each output, whose sigmoid multiplies it.
    bool gated = false;
    /// The input has no values. The keys serve, as they are before their norm.
    bool keys_are_values = false;
    /// The input has only queries, which attend to the cache of this earlier layer.
    std::optional<std::size_t> shares_with;
};

/// One layer's attention, as one node: it rotates, writes the cache, and attends.
class PagedAttention {
public:
    PagedAttention(Attention options, std::size_t qkv_width, const KvCache& cache, std::size_t threads);

    std::size_t width() const { return cache_.heads() * group_ * head_dim_; }
    void run(const Pass& pass, const float* qkv, float* out);

private:
    /// A few tokens of a run, with all their queries that read one head of the cache.
    struct Tile {
        Run run;
        std::size_t head;
        TaskRange spans;
    };

    /// One span of a tile.
    struct Step {
        const Tile* tile = nullptr;
        std::size_t span = 0;

        bool operator==(const Step&) const = default;
    };

    /// A thread's pages for two steps: the next one's are fetched during this one.
    struct Lookahead {
        kernels::Page pages[2][kernels::kSpanTokens];
        std::size_t turn = 0;
        Step step;
        kernels::Span span;
    };

    void plan(const Pass& pass);
    void write(const Tile& tile, const float* qkv) const;
    void attend_by_tile(const float* qkv, float* out) const;
    void attend_by_span(const float* qkv, float* out) const;

    const float* prepare_queries(const Tile& tile, const float* qkv) const;
    kernels::Span find_pages(Step step, kernels::Page* pages) const;
    void attend_span(Step step, Step next, Lookahead& lookahead, const float* queries, float* partials) const;
    void merge(const Tile& tile, const float* partials, float* totals) const;
    void finish(const Tile& tile, const float* totals, const float* qkv, float* out) const;

    void prepare_head(const float* head, const std::optional<Norm>& norm, std::size_t row, float* out) const;
    std::size_t first_seen(std::size_t position) const;
    std::size_t partial_size() const { return cache_.layout().value_dim + 16; }
    std::size_t partials_size(const Tile& tile) const { return tile.run.rows * group_ * partial_size(); }

    Attention options_;
    KvCache cache_;
    std::size_t threads_;
    std::size_t qkv_width_;
    std::size_t head_dim_;
    std::size_t group_;  ///< query heads to a head of the cache
    std::vector<Tile> tiles_;
};

}  // namespace vinostream
