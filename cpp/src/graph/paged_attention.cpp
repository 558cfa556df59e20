#include "graph/paged_attention.hpp"

#include <bit>
#include <utility>

#include "platform/work_stealing.hpp"

namespace vinostream {

using namespace kernels;

PagedAttention::PagedAttention(Attention options, std::size_t qkv_width, const KvCache& cache, std::size_t threads)
    : options_(std::move(options)),
      cache_(cache),
      threads_(threads),
      qkv_width_(qkv_width),
      head_dim_(cache.layout().head_dim) {
    const std::size_t cached_parts = options_.shares_with ? 0 : options_.keys_are_values ? 1 : 2;
    group_ = (qkv_width / (cache.heads() * head_dim_) - cached_parts) / (options_.gated ? 2 : 1);
    if (!options_.scale) options_.scale = 1 / std::sqrt(static_cast<float>(head_dim_));
}

void PagedAttention::run(const Pass& pass, const float* qkv, float* out) {
    if (options_.rotary) options_.rotary->prepare(pass);
    plan(pass);
    // All is written before anything is read, because sequences of one pass may share blocks.
    const std::size_t writers = std::min(threads_, divide_up(pass.tokens.count, 4));
    parallel_for(writers, options_.shares_with ? 0 : tiles_.size(),
                 [&](std::size_t tile) { write(tiles_[tile], qkv); });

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
                const Run part{.first_row = run.first_row + begin - run.position,
                               .rows = end - begin,
                               .position = begin,
                               .blocks = run.blocks,
                               .sliding_blocks = run.sliding_blocks};
                tiles_.push_back({part, head, {first_seen(begin) / kSpanTokens, divide_up(end, kSpanTokens)}});
            }
        }
    }
}

void PagedAttention::write(const Tile& tile, const float* qkv) const {
    thread_local Scratch memory;
    float *key = memory.at_least<float>(2 * head_dim_), *normed = key + head_dim_;
    for (std::size_t i = 0; i < tile.run.rows; ++i) {
        const std::size_t row = tile.run.first_row + i, position = tile.run.position + i;
        const float* source = qkv + row * qkv_width_ + width() + tile.head * head_dim_;
        prepare_head(source, options_.key_norm, row, key);
        const float* value = source + (options_.keys_are_values ? 0 : cache_.heads() * head_dim_);
        if (options_.value_norm) options_.value_norm->apply(std::exchange(value, normed), normed);
        const KvCache::Place place = cache_.find(tile.run, tile.head, position);
        active().write_page(cache_.layout(), key, value, position - place.begin, place.page);
    }
}

void PagedAttention::attend_by_tile(const float* qkv, float* out) const {
    StealingQueue queue(tiles_.size(), threads_, 1, 1);
    const auto work = [&](std::size_t seat) {
        thread_local Scratch memory;
        Lookahead lookahead;
        while (const TaskRange run = queue.claim(seat)) {
            const Tile& tile = tiles_[run.begin];
            float* totals = memory.at_least<float>(2 * partials_size(tile));
            float* partials = totals + partials_size(tile);
            const float* queries = prepare_queries(tile, qkv);
            for (std::size_t span = tile.spans.begin; span < tile.spans.end; ++span) {
                Step next{&tile, span + 1};
                if (next.span == tile.spans.end) {
                    const TaskRange left = queue.peek(seat);
                    next = left ? Step{&tiles_[left.begin], tiles_[left.begin].spans.begin} : Step();
                }
                attend_span({&tile, span}, next, lookahead, queries, span == tile.spans.begin ? totals : partials);
                if (span != tile.spans.begin) merge(tile, partials, totals);
            }
            finish(tile, totals, qkv, out);
        }
    };
    on_threads(queue.threads(), std::ref(work));
}

// The same sums in the same order, for few tiles with long contexts: the threads share each tile's spans.
void PagedAttention::attend_by_span(const float* qkv, float* out) const {
    struct Task {
        Step step;
        std::size_t offset;
    };
    std::vector<Task> tasks;
    std::size_t size = 0;
    for (const Tile& tile : tiles_)
        for (std::size_t span = tile.spans.begin; span < tile.spans.end; ++span, size += partials_size(tile))
            tasks.push_back({{&tile, span}, size});
    thread_local Scratch memory;
    float* partials = memory.at_least<float>(std::bit_ceil(size));
    StealingQueue queue(tasks.size(), threads_, 1, 1);
    const auto work = [&](std::size_t seat) {
        Lookahead lookahead;
        while (const TaskRange run = queue.claim(seat)) {
            const auto& [step, offset] = tasks[run.begin];
            const TaskRange left = queue.peek(seat);
            attend_span(step, left ? tasks[left.begin].step : Step(), lookahead, prepare_queries(*step.tile, qkv),
                        partials + offset);
        }
    };
    on_threads(queue.threads(), std::ref(work));
    float* totals = nullptr;
    for (const auto& [step, offset] : tasks) {
        const auto [tile, span] = step;
        if (span == tile->spans.begin)
            totals = partials + offset;
        else
            merge(*tile, partials + offset, totals);
        if (span + 1 == tile->spans.end) finish(*tile, totals, qkv, out);
    }
}

const float* PagedAttention::prepare_queries(const Tile& tile, const float* qkv) const {
    thread_local Scratch memory;
    const std::size_t size = tile.run.rows * group_ * head_dim_;
    float* queries = memory.at_least<float>(size);
    for (std::size_t i = 0; i < tile.run.rows * group_; ++i) {
        const std::size_t row = tile.run.first_row + i / group_, head = tile.head * group_ + i % group_;
        prepare_head(qkv + row * qkv_width_ + head * head_dim_, options_.query_norm, row, queries + i * head_dim_);
    }
    active().blend(queries, *options_.scale, queries, 0, size, queries);
    active().pack_queries(cache_.layout(), queries, tile.run.rows * group_);
    return queries;
}

Span PagedAttention::find_pages(Step step, Page* pages) const {
    if (!step.tile) return {};
    const Run& run = step.tile->run;
    const std::size_t origin = step.span * kSpanTokens, end = std::min(run.position + run.rows, origin + kSpanTokens);
    std::size_t count = 0;
    for (std::size_t position = std::max(first_seen(run.position), origin); position < end;) {
        const KvCache::Place place = cache_.find(run, step.tile->head, position);
        pages[count++] = {place.page, static_cast<int>(place.begin - origin), static_cast<int>(place.end - origin)};
        position = place.end;
    }
    return {pages, count};
}

void PagedAttention::attend_span(Step step, Step next, Lookahead& lookahead, const float* queries,
                                 float* partials) const {
    if (step != lookahead.step) lookahead.span = find_pages(step, lookahead.pages[lookahead.turn]);
    const Span span = std::exchange(lookahead.span, find_pages(next, lookahead.pages[lookahead.turn ^= 1]));
    lookahead.step = next;

    const Run& run = step.tile->run;
    const auto relative = [origin = step.span * kSpanTokens](std::size_t position) {
        return static_cast<int>(std::clamp(position, origin, origin + kSpanTokens) - origin);
    };
    thread_local std::vector<Query> rows;
    rows.clear();
    for (std::size_t position = run.position; position < run.position + run.rows; ++position)
        for (std::size_t i = 0; i < group_; ++i, partials += partial_size())
            rows.push_back({relative(first_seen(position)), relative(position + 1), partials});
    active().attend_span(cache_.layout(), queries, rows.data(), rows.size(), span, lookahead.span);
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

void PagedAttention::finish(const Tile& tile, const float* totals, const float* qkv, float* out) const {
    for (std::size_t i = 0; i < tile.run.rows * group_; ++i) {
        const float* total = totals + i * partial_size();
        const std::size_t row = tile.run.first_row + i / group_, head = tile.head * group_ + i % group_;
        float* own = out + row * width() + head * head_dim_;
        active().blend(total, 1 / total[cache_.layout().value_dim + 1], total, 0, head_dim_, own);
        if (options_.gated)
            active().gate_by_sigmoid(own, qkv + (row + 1) * qkv_width_ - width() + head * head_dim_, head_dim_);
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
