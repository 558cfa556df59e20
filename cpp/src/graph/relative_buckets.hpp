#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace vinostream {

/// T5's bucket for the way from a query to a key. Each direction has half of the buckets. Of those, half hold one
/// distance each, and the rest grow logarithmically.
inline std::size_t relative_bucket(std::size_t query, std::size_t key, std::size_t buckets, std::size_t max_distance) {
    const std::size_t half = buckets / 2, exact = half / 2;
    const std::size_t first = key > query ? half : 0, distance = key > query ? key - query : query - key;
    if (distance < exact) return first + distance;
    const auto logarithm = [&](std::size_t of) {
        return std::log(static_cast<double>(of) / static_cast<double>(exact));
    };
    // A distance on the very edge of a bucket belongs to it, however the logarithms are rounded.
    const double beyond = logarithm(distance) / logarithm(max_distance) * static_cast<double>(half - exact) + 1e-9;
    return first + std::min(exact + static_cast<std::size_t>(beyond), half - 1);
}

}  // namespace vinostream
