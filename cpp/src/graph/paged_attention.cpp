#include "graph/paged_attention.hpp"

#include <bit>

namespace vinostream {

using namespace kernels;

PagedAttention::PagedAttention(Attention options, std::size_t qkv_width, KvCache& cache, std::size_t layer,
                               std::size_t threads)
    : options_(std::move(options)),
      cache_(cache),
      layer_(layer),
      threads_(threads),
      qkv_width_(qkv_width),
      head_dim_(cache.layout().head_dim),
      group_(qkv_width / (cache.heads() * head_dim_) - 2) {
    if (!options_.scale) options_.scale = 1 / std::sqrt(static_cast<float>(head_dim_));
}

void PagedAttention::run(const Pass& pass, const float* qkv, float* out) {
    if (options_.rotary) options_.rotary->prepare(pass);
    plan(pass);
    // All is written before anything is read, because sequences of one pass may share blocks.
    const std::size_t writers = std::min(threads_, divide_up(pass.tokens.count, 4));
    parallel_for(writers, tiles_.size(), [&](std::size_t tile) { write(tiles_[tile], qkv); });

    std::size_t spans = 0, longest = 0;
    for (const Tile& tile : tiles_) {
        spans += tile.spans.end - tile.spans.begin;
        longest = std::max(longest, tile.spans.end - tile.spans.begin);
    }
    const bool tiles_would_balance = longest == 1 || 4 * threads_ * longest <= spans;
    tiles_would_balance ? attend_by_tile(qkv, out) : attend_by_span(qkv, out);
}

void PagedAttention::plan(const Pass& pass) {
    tiles_.clear();
    for (const Run& run : pass.runs) {
        for (std::size_t head = 0; head < cache_.heads(); ++head) {
            // From the end, so that the longest tiles start first. They stop at pages, so no two write to one.
            for (std::size_t end = run.position + run.rows, begin = 0; end > run.position; end = begin) {
                begin = std::max(run.position, (end - 1) / kPageTokens * kPageTokens);
                tiles_.push_back({{run.first_row + begin - run.position, end - begin, begin, run.blocks},
                                  head,
                                  {first_seen(begin) / kSpanTokens, divide_up(end, kSpanTokens)}});
            }
        }
    }
}

void PagedAttention::write(const Tile& tile, const float* qkv) const {
    thread_local Memory memory;
    float* key = memory.at_least<float>(head_dim_);
    for (std::size_t i = 0; i < tile.run.rows; ++i) {
        const std::size_t row = tile.run.first_row + i, position = tile.run.position + i;
        const float* source = qkv + row * qkv_width_ + width() + tile.head * head_dim_;
        prepare_head(source, options_.key_norm, row, key);
        const KvCache::Place place = cache_.find(tile.run.blocks, layer_, tile.head, position);
        active().write_page(cache_.layout(), key, source + cache_.heads() * head_dim_, position - place.begin,
                            place.page);
    }
}

void PagedAttention::attend_by_tile(const float* qkv, float* out) const {
    parallel_for(threads_, tiles_.size(), [&](std::size_t index) {
        thread_local Memory memory;
        const Tile& tile = tiles_[index];
        float* totals = memory.at_least<float>(2 * partials_size(tile));
        float* partials = totals + partials_size(tile);
        const float* queries = prepare_queries(tile, qkv);
        attend_span(tile, tile.spans.begin, queries, totals);
        for (std::size_t span = tile.spans.begin + 1; span < tile.spans.end; ++span) {
            attend_span(tile, span, queries, partials);
            merge(tile, partials, totals);
        }
        finish(tile, totals, out);
    });
}

// The same sums in the same order, for few tiles with long contexts: the threads share each tile's spans.
void PagedAttention::attend_by_span(const float* qkv, float* out) const {
    struct Task {
        const Tile* tile;
        std::size_t span;
        std::size_t offset;
    };
    std::vector<Task> tasks;
    std::size_t size = 0;
    for (const Tile& tile : tiles_)
        for (std::size_t span = tile.spans.begin; span < tile.spans.end; ++span, size += partials_size(tile))
            tasks.push_back({&tile, span, size});
    thread_local Memory memory;
    float* partials = memory.at_least<float>(std::bit_ceil(size));
    parallel_for(threads_, tasks.size(), [&](std::size_t index) {
        const Task& task = tasks[index];
        attend_span(*task.tile, task.span, prepare_queries(*task.tile, qkv), partials + task.offset);
    });
    float* totals = nullptr;
    for (const auto& [tile, span, offset] : tasks) {
        if (span == tile->spans.begin)
            totals = partials + offset;
        else
            merge(*tile, partials + offset, totals);
        if (span + 1 == tile->spans.end) finish(*tile, totals, out);
    }
}

const float* PagedAttention::prepare_queries(const Tile& tile, const float* qkv) const {
    thread_local Memory memory;
    const std::size_t size = tile.run.rows * group_ * head_dim_;
    float* queries = memory.at_least<float>(size);
    for (std::size_t i = 0; i < tile.run.rows * group_; ++i) {
        const std::size_t row = tile.run.first_row + i / group_, head = tile.head * group_ + i % group_;
        prepare_head(qkv + row * qkv_width_ + head * head_dim_, options_.query_norm, row, queries + i * head_dim_);
    }
    active().blend(queries, *options_.scale, queries, 0, size, queries);
    return queries;
}

void PagedAttention::attend_span(const Tile& tile, std::size_t span, const float* queries, float* partials) const {
    const std::size_t origin = span * kSpanTokens;
    const auto relative = [&](std::size_t position) { return static_cast<int>(position - origin); };
    const auto within = [&](std::size_t position) { return std::clamp(position, origin, origin + kSpanTokens); };

    Page pages[kSpanTokens];
    std::size_t page_count = 0;
    const std::size_t end = within(tile.run.position + tile.run.rows);
    for (std::size_t position = within(first_seen(tile.run.position)); position < end;) {
        const KvCache::Place place = cache_.find(tile.run.blocks, layer_, tile.head, position);
        pages[page_count++] = {place.page, relative(place.begin), relative(place.end)};
        position = place.end;
    }
    thread_local std::vector<Query> rows;
    rows.clear();
    for (std::size_t i = 0; i < tile.run.rows * group_; ++i) {
        const std::size_t position = tile.run.position + i / group_;
        rows.push_back({queries + i * head_dim_, relative(within(first_seen(position))), relative(within(position + 1)),
                        partials + i * partial_size()});
    }
    active().attend_span(cache_.layout(), rows.data(), rows.size(), pages, page_count);
}

// A span that a query doesn't see has a largest score of minus infinity, and leaves the other side as it is.
void PagedAttention::merge(const Tile& tile, const float* partials, float* totals) const {
    const std::size_t size = cache_.layout().value_dim;
    for (std::size_t i = 0; i < partials_size(tile); i += partial_size()) {
        const float* part = partials + i;
        float* total = totals + i;
        if (part[size + 1] == 0) continue;
        const float top = std::max(total[size], part[size]);
        const float total_share = std::exp(total[size] - top), part_share = std::exp(part[size] - top);
        active().blend(total, total_share, part, part_share, size, total);
        total[size] = top;
        total[size + 1] = total[size + 1] * total_share + part[size + 1] * part_share;
    }
}

void PagedAttention::finish(const Tile& tile, const float* totals, float* out) const {
    for (std::size_t i = 0; i < tile.run.rows * group_; ++i) {
        const float* total = totals + i * partial_size();
        const std::size_t row = tile.run.first_row + i / group_, head = tile.head * group_ + i % group_;
        active().blend(total, 1 / total[cache_.layout().value_dim + 1], total, 0, head_dim_,
                       out + row * width() + head * head_dim_);
    }
}

void PagedAttention::prepare_head(const float* head, const std::optional<Norm>& norm, std::size_t row,
                                  float* out) const {
    if (norm)
        norm->apply(head, out);
    else
        std::copy_n(head, head_dim_, out);
    if (options_.rotary) options_.rotary->apply(row, out);
}

std::size_t PagedAttention::first_seen(std::size_t position) const {
    return options_.window && position >= options_.window ? position + 1 - options_.window : 0;
}

}  // namespace vinostream
