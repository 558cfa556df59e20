#pragma once

#include <cstdint>

namespace vinostream {

/// Folds `value` into `state`, with SplitMix64's finaliser.
constexpr std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
    std::uint64_t bits = (state ^ value) + 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
}

/// The random numbers for one token. They depend only on the seed and on where the token stands, so no batch, draft or
/// preemption can shift them.
class Random {
public:
    Random(std::uint64_t seed, std::uint64_t sequence, std::uint64_t position)
        : state_(mix(mix(mix(0, seed), sequence), position)) {}

    /// In [0, 1).
    double uniform() { return static_cast<double>(mix(state_, draws_++) >> 11) * 0x1p-53; }

private:
    std::uint64_t state_;
    std::uint64_t draws_ = 0;
};

}  // namespace vinostream
