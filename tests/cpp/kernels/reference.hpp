#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

// Plain arithmetic to compare the kernels with.
namespace vinostream::kernels {

using Values = std::vector<float>;

inline Values noise(std::size_t count, unsigned seed, float deviation = 1) {
    std::mt19937 generator(seed);
    std::normal_distribution<float> normal(0, deviation);
    Values values(count);
    for (float& value : values) value = normal(generator);
    return values;
}

inline double relative_error(const Values& actual, const Values& expected) {
    double error = 0, size = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        error += std::pow(actual.at(i) - expected[i], 2);
        size += std::pow(expected[i], 2);
    }
    return std::sqrt(error / size);
}

inline Values plain_product(const Values& x, const Values& weights, std::size_t columns) {
    Values out;
    for (std::size_t i = 0; i < x.size(); i += columns)
        for (std::size_t j = 0; j < weights.size(); j += columns)
            out.push_back(std::inner_product(&x[i], &x[i] + columns, &weights[j], 0.));
    return out;
}

inline Values plain_softmax(Values scores) {
    const double top = *std::ranges::max_element(scores);
    double sum = 0;
    for (float& score : scores) sum += score = std::exp(score - top);
    for (float& score : scores) score /= sum;
    return scores;
}

/// One query against `[positions, dim]` keys and values.
inline Values plain_attention(const Values& query, const Values& keys, const Values& values, float scale) {
    Values scores = plain_product(query, keys, query.size()), out(query.size());
    for (float& score : scores) score *= scale;
    const Values weights = plain_softmax(scores);
    for (std::size_t i = 0; i < values.size(); ++i) out[i % out.size()] += weights[i / out.size()] * values[i];
    return out;
}

inline Values part(const Values& values, std::size_t first, std::size_t count) {
    return {values.begin() + first, values.begin() + first + count};
}

}  // namespace vinostream::kernels
