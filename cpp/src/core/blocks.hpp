#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// The words that the engine, which counts a cache's blocks, shares with the layers, which fill them.
namespace vinostream {

/// What a layer keeps of a sequence. A block holds that for all layers of one kind.
enum class CacheKind : std::uint8_t {
    /// Keys and values of every position.
    Full,
    /// Keys and values that are needed only within a window.
    Sliding,
    /// A fixed-size state that sums up all positions. It cannot be rewound.
    State,
};
constexpr CacheKind kCacheKinds[] = {CacheKind::Full, CacheKind::Sliding, CacheKind::State};

template <class T>
struct PerKind {
    std::array<T, std::size(kCacheKinds)> values = {};

    T& operator[](CacheKind kind) { return values[static_cast<std::size_t>(kind)]; }
    const T& operator[](CacheKind kind) const { return values[static_cast<std::size_t>(kind)]; }
};

/// Each kind numbers its own blocks.
using BlockId = std::uint32_t;
constexpr BlockId kNoBlock = UINT32_MAX;

/// The state of a sequence in one step.
struct StateBlocks {
    /// Advanced in place. At position 0 its content does not count.
    BlockId current = kNoBlock;
    /// When the sequence reaches each of these lengths, in rising order, its state is copied to a snapshot.
    std::span<const std::size_t> snapshot_lengths;
    std::span<const BlockId> snapshots;
};

}  // namespace vinostream
