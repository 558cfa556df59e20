#include "graph/full_attention.hpp"

#include <cmath>
#include <utility>

#include "platform/work_stealing.hpp"
#include "weights/matrix.hpp"

namespace vinostream {

using namespace kernels;

FullAttention::FullAttention(bool exact, const HeadShape& shape, Queries queries)
    : shape_(shape),
      tail_scores_(shape.positions - std::min(shape.tail.begin, shape.positions), std::log(shape.tail.weight)),
      keys_{exact ? Format::F32 : Format::Int8Keys, shape.positions, shape.head_dim},
      values_{exact ? Format::F32 : Format::Int8Values, shape.head_dim, shape.positions},
      values_offset_(round_up(packed_bytes(keys_), 64)),
      means_offset_(values_offset_ + round_up(packed_bytes(values_), 64)) {
    if (queries == Queries::Many && !exact && active().dot_products && shape.head_dim <= EncoderAttention::kMaxHeadDim)
        flash_ = &active().encoder_attention;
}

std::size_t FullAttention::head_bytes() const {
    return round_up(flash_ ? flash_->head_bytes(shape_) : means_offset_ + head_dim() * sizeof(float), 64);
}

const float* FullAttention::centered(Strided<const float> rows, float* mean) const {
    thread_local Scratch memory;
    const Strided<float> out{memory.at_least<float>(positions() * head_dim()), head_dim()};
    std::fill_n(mean, head_dim(), 0.f);
    const float share = 1.f / static_cast<float>(positions());
    for (std::size_t row = 0; row < positions(); ++row) {
        prefetch(rows[std::min(row + 8, positions() - 1)], head_dim());
        std::copy_n(rows[row], head_dim(), out[row]);
        active().blend(out[row], share, mean, 1, head_dim(), mean);
    }
    for (std::size_t row = 0; row < positions(); ++row) active().blend(out[row], 1, mean, -1, head_dim(), out[row]);
    return out.data;
}

// Much of a key or a value is the same at every position, and would use up the 8 bits. The keys' mean moves all
// scores alike, so it can go. The values' mean is added back, since the weights sum to 1.
void FullAttention::pack(const float* keys, const float* values, std::size_t stride, std::byte* head) const {
    if (flash_) return flash_->pack(shape_, {keys, stride}, {values, stride}, head);
    auto* mean = reinterpret_cast<float*>(head + means_offset_);
    pack_matrix(keys_, centered({keys, stride}, mean), head_dim(), 1, head);
    pack_matrix(values_, centered({values, stride}, mean), 1, head_dim(), head + values_offset_);
}

void FullAttention::attend(const std::byte* head, std::size_t count, Strided<const float> queries, Strided<float> out,
                           Strided<float> scores, Strided<const float> bias) const {
    if (flash_) return flash_->attend(shape_, head, count, queries, out);
    constexpr std::size_t kBlock = 12;  // so that the scores stay in the cache, beside the head
    const Kernels& kernels = active();
    Matrix keys = keys_, values = values_;
    keys.strips = head;
    values.strips = head + values_offset_;
    const auto* mean = reinterpret_cast<const float*>(head + means_offset_);
    const float scale = 1 / std::sqrt(static_cast<float>(head_dim()));

    thread_local Scratch product_memory, packed_memory;
    const std::size_t stride = round_up(std::max(positions(), head_dim()), kGroupColumns) + kStripRows;
    const Strided<float> products{product_memory.at_least<float>(kBlock * stride), stride};
    const std::size_t query_bytes = kernels.activation_bytes(keys.format, head_dim());
    const std::size_t weight_bytes = kernels.activation_bytes(values.format, positions());
    auto* packed = packed_memory.at_least<std::byte>(kBlock * std::max(query_bytes, weight_bytes));

    for (std::size_t first = 0; first < count; first += kBlock) {
        const std::size_t rows = std::min(kBlock, count - first);
        for (std::size_t row = 0; row < rows; ++row) {
            kernels.blend(queries[first + row], scale, queries[first + row], 0, head_dim(), products.data);
            kernels.pack_activations(keys.format, products.data, head_dim(), nullptr, nullptr,
                                     packed + row * query_bytes);
        }
        kernels.multiply(keys, {packed, rows, 0, strip_count(keys), products.data, stride});
        for (std::size_t row = 0; row < rows; ++row) {
            prefetch(out[first + row], head_dim());
            if (first + kBlock + row < count) prefetch(queries[first + kBlock + row], head_dim());
            if (bias.data) kernels.finish({products[row], bias[first + row]}, positions(), products[row]);
            if (scores.data) std::copy_n(products[row], positions(), scores[first + row]);
            if (float* tail = products[row] + positions() - tail_scores_.size(); !tail_scores_.empty())
                kernels.finish({tail, tail_scores_.data()}, tail_scores_.size(), tail);
            kernels.pack_softmax(values.format, products[row], positions(), packed + row * weight_bytes);
        }
        kernels.multiply(values, {packed, rows, 0, strip_count(values), products.data, stride});
        for (std::size_t row = 0; row < rows; ++row)
            kernels.finish({products[row], mean}, head_dim(), out[first + row]);
    }
}

// A thread packs a head into its own cache, and goes on with that head's queries for as long as it has some.
void attend_across(std::size_t threads, const FullAttention& attention, std::size_t heads, std::size_t rows,
                   Strided<const float> queries, Strided<const float> keys, float* out) {
    constexpr std::size_t kQueries = 96;
    const std::size_t head_dim = attention.shape().head_dim;
    const std::size_t width = heads * head_dim, blocks = divide_up(rows, kQueries);
    StealingQueue queue(heads * blocks, threads, 1, 1);
    const auto work = [&](std::size_t seat) {
        thread_local Scratch memory;
        auto* packed = memory.at_least<std::byte>(attention.head_bytes());
        std::size_t packed_head = heads;
        while (const TaskRange run = queue.claim(seat)) {
            const std::size_t head = run.begin / blocks, row = run.begin % blocks * kQueries;
            const std::size_t column = head * head_dim;
            if (std::exchange(packed_head, head) != head)
                attention.pack(keys.data + column, keys.data + width + column, keys.stride, packed);
            attention.attend(packed, std::min(kQueries, rows - row), {queries[row] + column, queries.stride},
                             {out + row * width + column, width});
        }
    };
    on_threads(queue.threads(), std::ref(work));
}

void attend_to_all(std::size_t threads, const FullAttention& attention, std::size_t heads, const float* qkv,
                   float* out) {
    const std::size_t width = heads * attention.shape().head_dim;
    attend_across(threads, attention, heads, attention.shape().positions, {qkv, 3 * width}, {qkv + width, 3 * width},
                  out);
}

}  // namespace vinostream
