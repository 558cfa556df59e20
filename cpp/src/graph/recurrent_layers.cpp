#include "graph/recurrent_layers.hpp"

#include <cmath>
#include <utility>

#include "platform/work_stealing.hpp"

namespace vinostream {
namespace {

using namespace kernels;

/// What is computed of so many tokens stays in the cache from one kernel to the next.
constexpr std::size_t kPieceRows = 32;
constexpr std::size_t kPartChannels = 256;

Norm unit_length(std::size_t size, float length) {
    constexpr float kEpsilon = 1e-6f;
    const auto count = static_cast<float>(size);
    return {std::vector<float>(size, length / std::sqrt(count)), {}, kEpsilon / count};
}

float softplus(float x) {
    return std::max(x, 0.f) + std::log1p(std::exp(-std::abs(x)));
}

}  // namespace

DepthwiseFilter::DepthwiseFilter(const Dense& dense, Activation activation)
    : taps_(dense.weight.columns), weights_(dense.weight.rows * taps_), bias_(dense.bias), activation_(activation) {
    const std::vector<float> by_channel = dense.weight.values();
    for (std::size_t i = 0; i < by_channel.size(); ++i) weights_[i % taps_ * channels() + i / taps_] = by_channel[i];
}

CausalConvolution DepthwiseFilter::slice(std::size_t first, std::size_t count) const {
    return {count, taps_, {&weights_[first], channels()}, bias_.empty() ? nullptr : &bias_[first], activation_};
}

ShortConvolution::ShortConvolution(DepthwiseFilter filter, PerKind<BlockStore>& stores, std::size_t threads)
    : filter_(std::move(filter)),
      cache_(stores, divide_up(width(), kPartChannels), filter_.history(std::min(width(), kPartChannels))),
      threads_(threads) {}

void ShortConvolution::run(const Pass& pass, const float* in, float* out) const {
    const std::size_t size = width(), parts = divide_up(size, kPartChannels);
    parallel_for(std::min(threads_, divide_up(pass.tokens.count, 4)), pass.runs.size() * parts, [&](std::size_t task) {
        const std::size_t first = task % parts * kPartChannels, count = std::min(kPartChannels, size - first);
        const auto step = [&](float* history, std::size_t row, std::size_t rows) {
            const Strided<const float> source{in + row * 3 * size + first, 3 * size};
            const Strided<float> result{out + row * size + first, size};
            float gated[kPieceRows][kPartChannels];
            for (std::size_t i = 0; i < rows; ++i)
                active().finish({.values = source[i], .gated = source[i] + 2 * size}, count, gated[i]);
            active().convolve_causally(filter_.slice(first, count), history, {gated[0], kPartChannels}, rows, result);
            for (std::size_t i = 0; i < rows; ++i)
                active().finish({.values = result[i], .gated = source[i] + size}, count, result[i]);
        };
        cache_.advance(pass.runs[task / parts], task % parts, kPieceRows, step);
    });
}

GatedDeltaRule::GatedDeltaRule(DeltaNet net, PerKind<BlockStore>& stores, std::size_t threads)
    : net_(std::move(net)),
      group_(net_.value_heads / net_.key_heads),
      key_norm_(unit_length(net_.key_dim, 1)),
      query_norm_(unit_length(net_.key_dim, 1 / std::sqrt(static_cast<float>(net_.key_dim)))),
      cache_(stores, net_.key_heads, state_floats()),
      threads_(threads) {}

std::size_t GatedDeltaRule::padded_value_dim() const {
    return round_up(net_.value_dim, DeltaHead::kStripValues);
}

/// A key head has its value heads' matrices, then their scales, then the convolution's last inputs.
std::size_t GatedDeltaRule::state_floats() const {
    return group_ * net_.key_dim * padded_value_dim() + round_up(group_, 16) +
           net_.filter.history(2 * net_.key_dim + group_ * net_.value_dim);
}

void GatedDeltaRule::run(const Pass& pass, const float* projected, const float* gates, float* out) const {
    const std::size_t stride = net_.filter.channels() + width(), gate_stride = 2 * net_.value_heads;
    StealingQueue queue(pass.runs.size() * net_.key_heads, threads_, 1, 1);
    const auto work = [&](std::size_t seat) {
        while (const TaskRange task = queue.claim(seat)) {
            const std::size_t head = task.begin % net_.key_heads;
            const auto step = [&](float* state, std::size_t row, std::size_t rows) {
                advance({.key_head = head,
                         .rows = rows,
                         .projected = {projected + row * stride, stride},
                         .gates = {gates + row * gate_stride, gate_stride},
                         .out = {out + row * width(), width()}},
                        state);
            };
            cache_.advance(pass.runs[task.begin / net_.key_heads], head, kPieceRows, step);
        }
    };
    on_threads(queue.threads(), std::ref(work));
}

void GatedDeltaRule::advance(const Piece& piece, float* state) const {
    const std::size_t key_dim = net_.key_dim, value_dim = net_.value_dim, padded = padded_value_dim();
    thread_local Scratch memory;
    const Strided<float> queries{memory.at_least<float>(kPieceRows * 2 * (key_dim + padded)), key_dim};
    const Strided<float> keys{queries[kPieceRows], key_dim}, values{keys[kPieceRows], padded};
    const Strided<float> answers{values[kPieceRows], padded};

    float* scales = state + group_ * key_dim * padded;
    float* history = scales + round_up(group_, 16);
    const auto convolve = [&](std::size_t first, std::size_t count, Strided<float> out) {
        active().convolve_causally(net_.filter.slice(first, count), history,
                                   {piece.projected.data + first, piece.projected.stride}, piece.rows, out);
        history += net_.filter.history(count);
    };
    convolve(piece.key_head * key_dim, key_dim, queries);
    convolve((net_.key_heads + piece.key_head) * key_dim, key_dim, keys);
    for (std::size_t row = 0; row < piece.rows; ++row) {
        query_norm_.apply(queries[row], queries[row]);
        key_norm_.apply(keys[row], keys[row]);
    }

    for (std::size_t i = 0, head = piece.key_head * group_; i < group_; ++i, ++head) {
        convolve(2 * net_.key_heads * key_dim + head * value_dim, value_dim, values);
        const std::size_t output_gate = net_.filter.channels() + head * value_dim;
        const float rate = std::exp(net_.log_rates[head]);
        float decays[kPieceRows], strengths[kPieceRows];
        for (std::size_t row = 0; row < piece.rows; ++row) {
            vinostream::prefetch(piece.projected[row] + output_gate, value_dim);
            std::fill(values[row] + value_dim, values[row + 1], 0.f);
            strengths[row] = 1 / (1 + std::exp(-piece.gates[row][head]));
            decays[row] =
                std::exp(-rate * softplus(piece.gates[row][net_.value_heads + head] + net_.step_biases[head]));
        }
        active().apply_delta_rule({.key_dim = key_dim,
                                   .value_dim = padded,
                                   .matrix = state + i * key_dim * padded,
                                   .scale = scales + i,
                                   .queries = {queries.data, key_dim},
                                   .keys = {keys.data, key_dim},
                                   .values = {values.data, padded},
                                   .decays = decays,
                                   .strengths = strengths},
                                  piece.rows, answers);
        for (std::size_t row = 0; row < piece.rows; ++row) {
            net_.output_norm.apply(answers[row], answers[row]);
            active().finish(
                {.values = piece.projected[row] + output_gate, .activation = Activation::Silu, .gated = answers[row]},
                value_dim, piece.out[row] + head * value_dim);
        }
    }
}

}  // namespace vinostream
