#include "weights/equalization.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "kernels/kernels.hpp"
#include "platform/parallel.hpp"

namespace vinostream {
namespace {

/// Each row counts alike, whatever its length. The parts don't depend on the threads, so neither does the result.
std::vector<float> column_squares(std::size_t threads, const std::vector<Tensor>& tensors) {
    constexpr std::size_t kParts = 16;
    // Of a transposed tensor, each column's run is a read of its own.
    const std::size_t run = tensors[0].column_stride == 1 ? 32 : 256;
    const kernels::Kernels& kernels = kernels::active();
    const std::size_t columns = tensors[0].columns;
    const std::vector<float> ones(columns, 1);
    std::vector<float> squares(kParts * columns);
    parallel_for(threads, kParts, [&](std::size_t part) {
        const auto rows = std::make_unique_for_overwrite<float[]>(run * columns);
        float* sums = &squares[part * columns];
        for (const Tensor& tensor : tensors) {
            for (std::size_t first = part * run; first < tensor.rows; first += kParts * run) {
                const std::size_t count = std::min(run, tensor.rows - first);
                tensor.read_rows(first, count, rows.get());
                for (float* row = rows.get(); row < rows.get() + count * columns; row += columns) {
                    kernels.normalize({ones.data(), nullptr, 1e-30f, false}, row, columns, row);
                    kernels.finish({.values = row, .gated = row, .residual = sums}, columns, sums);
                }
            }
        }
    });
    for (std::size_t i = columns; i < squares.size(); ++i) squares[i % columns] += squares[i];
    squares.resize(columns);
    return squares;
}

void divide_by_geometric_mean(std::vector<float>& values) {
    double logarithms = 0;
    for (float& value : values) logarithms += std::log(value = std::max(value, 1e-6f));
    const auto mean = static_cast<float>(std::exp(logarithms / static_cast<double>(values.size())));
    for (float& value : values) value /= mean;
}

}  // namespace

bool has_extreme_gain(std::vector<float> gains) {
    constexpr float kExtreme = 64;
    if (gains.empty()) return false;
    const auto median = gains.begin() + std::ssize(gains) / 2;
    std::ranges::nth_element(gains, median);
    return std::ranges::max(gains) > kExtreme * *median;
}

// The exponents measured best on SmolLM2 and GPT-2. At 4 bits the weights' error outweighs the inputs'.
void equalize_columns(std::size_t threads, const std::vector<Tensor>& tensors, std::vector<float> gains,
                      kernels::Format format, std::span<float> scales) {
    constexpr float kShort = 0.25f, kLongest = 8, kLoud = 2;
    const float levelling = format == kernels::Format::Int4 ? 0.75f : 0.5f;
    std::vector<float> lengths = column_squares(threads, tensors);
    for (float& length : lengths) length = std::sqrt(length);
    gains.resize(lengths.size(), 1);
    divide_by_geometric_mean(lengths);
    divide_by_geometric_mean(gains);
    for (std::size_t i = 0; i < lengths.size(); ++i) {
        // A column moves part of the way to the typical length. It grows further if it is so short that this does no
        // harm, or if its input is loud.
        const float levelled = std::pow(std::max(lengths[i], kShort), -levelling);
        const float for_input = std::min(gains[i] / kLoud, kLongest / (levelled * lengths[i]));
        scales[i] = 1 / (levelled * std::max({1.f, kShort / lengths[i], for_input}));
    }
}

}  // namespace vinostream
