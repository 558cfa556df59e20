#include "graph/relative_attention.hpp"

#include <cmath>
#include <mutex>

#include "graph/full_attention.hpp"
#include "weights/matrix.hpp"

namespace vinostream {

using namespace kernels;

class RelativePositions : public std::enable_shared_from_this<RelativePositions> {
public:
    RelativePositions(std::size_t length, std::size_t width) : length_(length), width_(width) {}

    std::size_t distances() const { return 2 * length_ - 1; }

    /// `[distances, weights.rows]`
    Tensor projected(const Tensor& weights) {
        const auto source = [self = shared_from_this(), weights](std::size_t first, std::size_t count, float* out) {
            self->project(weights, first / weights.rows, count / weights.rows, out);
        };
        const std::string name = weights.name + " at " + std::to_string(weights.offset);
        return {name, weights.file, Tensor::Type::F32, 0, distances(), weights.rows, weights.rows, 1, source};
    }

private:
    std::size_t stride() const { return round_up(width_, kGroupColumns); }

    // What all distances have in common moves all scores alike, and would only use up the 8 bits.
    void compute() {
        table_.resize(distances() * stride());
        for (std::size_t column = 0; column < width_; ++column) {
            const float frequency = 1 / std::pow(1e4F, static_cast<float>(column & ~1U) / static_cast<float>(width_));
            float mean = 0;
            for (std::size_t row = 0; row < distances(); ++row) {
                const float angle = (static_cast<float>(length_ - 1) - static_cast<float>(row)) * frequency;
                mean += table_[row * stride() + column] = column % 2 ? std::cos(angle) : std::sin(angle);
            }
            mean /= static_cast<float>(distances());
            for (std::size_t row = 0; row < distances(); ++row) table_[row * stride() + column] -= mean;
        }
    }

    void project(const Tensor& weights, std::size_t first, std::size_t rows, float* out) {
        std::call_once(computed_, [this] { compute(); });
        Matrix matrix{Format::F32, weights.rows, weights.columns};
        const Memory packed(packed_bytes(matrix));
        pack_matrix(matrix, weights.values().data(), matrix.columns, 1, packed.data());
        matrix.strips = packed.data();
        const std::size_t width = strip_count(matrix) * kStripRows;
        std::vector<float> products(rows * width);
        active().multiply(matrix, {reinterpret_cast<const std::byte*>(&table_[first * stride()]), rows, 0,
                                   strip_count(matrix), products.data(), width});
        for (std::size_t row = 0; row < rows; ++row)
            std::copy_n(&products[row * width], matrix.rows, out + row * matrix.rows);
    }

    std::size_t length_, width_;
    std::once_flag computed_;
    std::vector<float> table_;
};

std::shared_ptr<RelativePositions> relative_positions(std::size_t length, std::size_t width) {
    return std::make_shared<RelativePositions>(length, width);
}

RelativeAttention::RelativeAttention(Backend& backend, std::size_t heads,
                                     const std::shared_ptr<RelativePositions>& positions, const Tensor& projection,
                                     std::vector<float> bias)
    : threads_(backend.threads()), exact_(backend.exact()), head_dim_(projection.rows / heads), bias_(std::move(bias)) {
    for (std::size_t head = 0; head < heads; ++head) {
        const Tensor projected = positions->projected(projection.slice(head * head_dim_, head_dim_));
        positions_.push_back(backend.packed({projected}, exact_ ? Format::F32 : Format::Int8Keys, {}));
    }
}

// Only the band of distances that these queries meet is multiplied. Each query's part of it begins one place before
// that of the query above, so Transformer-XL's shift is a stride that is one short.
Strided<const float> RelativeAttention::position_scores(std::size_t head, Strided<const float> queries,
                                                        std::size_t first, std::size_t count,
                                                        std::size_t length) const {
    thread_local Scratch query_memory, packed_memory, score_memory;
    const Matrix& positions = positions_[head];
    const float scale = 1 / std::sqrt(static_cast<float>(head_dim_));
    const std::size_t row_bytes = active().activation_bytes(positions.format, head_dim_);
    auto* query = query_memory.at_least<float>(head_dim_);
    auto* packed = packed_memory.at_least<std::byte>(count * row_bytes);
    for (std::size_t row = 0; row < count; ++row) {
        active().blend(queries[row], scale, &bias_[head * head_dim_], scale, head_dim_, query);
        active().pack_activations(positions.format, query, head_dim_, nullptr, nullptr, packed + row * row_bytes);
    }

    const std::size_t begin = positions.rows / 2 - first;  // of the first query's part
    const std::size_t first_strip = (begin - (count - 1)) / kStripRows;
    const std::size_t strips = divide_up(begin + length, kStripRows) - first_strip, stride = (strips | 1) * kStripRows;
    auto* scores = score_memory.at_least<float>(count * stride);
    active().multiply(positions, {packed, count, first_strip, strips, scores, stride});
    return {scores + begin - first_strip * kStripRows, stride - 1};
}

void RelativeAttention::extend_cache(const Sequence& sequence, std::size_t head, const float* qkv) const {
    const std::size_t width = positions_.size() * head_dim_;
    std::vector<float>& cached = (*sequence.cache)[head];
    cached.resize(sequence.first * 2 * head_dim_);
    for (std::size_t row = sequence.rows.begin; row < sequence.rows.end; ++row) {
        const float* key = qkv + (3 * row + 1) * width + head * head_dim_;
        cached.insert(cached.end(), key, key + head_dim_);
        cached.insert(cached.end(), key + width, key + width + head_dim_);
    }
}

void RelativeAttention::run(std::span<const Sequence> sequences, const float* qkv, float* out) const {
    constexpr std::size_t kQueries = 12;
    const std::size_t heads = positions_.size(), width = heads * head_dim_;
    for (const Sequence& sequence : sequences) {
        if (!sequence.cache) continue;
        sequence.cache->resize(heads);
        parallel_for(threads_, heads, [&](std::size_t head) { extend_cache(sequence, head, qkv); });
    }
    const std::size_t parts = divide_up(threads_, sequences.size() * heads);  // each packs the head anew
    parallel_for(threads_, sequences.size() * heads * parts, [&](std::size_t task) {
        thread_local Scratch memory;
        const auto& [rows, before, cache] = sequences[task / parts / heads];
        const std::size_t head = task / parts % heads, length = rows.end - rows.begin;
        const Strided<const float> queries{qkv + rows.begin * 3 * width + head * head_dim_, 3 * width};
        const Strided<float> attended{out + rows.begin * width + head * head_dim_, width};

        const FullAttention attention(exact_, {head_dim_, before + length});
        auto* packed = memory.at_least<std::byte>(attention.head_bytes());
        if (cache)
            attention.pack((*cache)[head].data(), (*cache)[head].data() + head_dim_, 2 * head_dim_, packed);
        else
            attention.pack(queries.data + width, queries.data + 2 * width, queries.stride, packed);
        for (std::size_t first = task % parts * kQueries; first < length; first += parts * kQueries) {
            const std::size_t count = std::min(kQueries, length - first);
            const Strided<const float> block{queries[first], queries.stride};
            for (std::size_t row = first + count; row < std::min(length, first + 2 * count); ++row)
                prefetch(queries[row], head_dim_);
            attention.attend(packed, count, block, {attended[first], width}, {},
                             position_scores(head, block, before + first, count, before + length));
        }
    });
}

}  // namespace vinostream
