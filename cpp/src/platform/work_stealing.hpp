#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "platform/parallel.hpp"

namespace vinostream {

/// Work stealing over numbered tasks. Each thread starts on a range of its own, so it reads memory in order and keeps
/// its rows from op to op. One that runs out takes the back half of the longest range left, so that a slow core, or a
/// thread that never turns up, holds up nobody.
class StealingQueue {
public:
    /// A run is half of what its range has left, within these bounds. Ranges of the shortest are not split.
    StealingQueue(std::size_t tasks, std::size_t threads, std::size_t shortest_run, std::size_t longest_run)
        : ranges_(std::min(threads, tasks)), shortest_run_(shortest_run), longest_run_(longest_run) {
        for (std::size_t i = 0; i < ranges_.size(); ++i)
            ranges_[i].store(range(tasks * i / ranges_.size(), tasks * (i + 1) / ranges_.size()), kRelaxed);
    }

    std::size_t threads() const { return ranges_.size(); }

    TaskRange claim(std::size_t seat) {
        for (Range own = ranges_[seat].load(kRelaxed); own.size() > 0 || steal(seat, own);) {
            const std::size_t wanted = std::min(std::max(own.size() / 2, shortest_run_), longest_run_);
            const std::size_t end = own.size() < wanted + shortest_run_ ? own.end : own.begin + wanted;
            if (ranges_[seat].compare_exchange_weak(own, range(end, own.end), kRelaxed)) return {own.begin, end};
        }
        return {};
    }

    /// What the thread will claim next, unless it is stolen first.
    TaskRange peek(std::size_t seat) const {
        const Range own = ranges_[seat].load(kRelaxed);
        return {own.begin, own.end};
    }

private:
    static constexpr auto kRelaxed = std::memory_order_relaxed;

    struct alignas(8) Range {
        std::uint32_t begin, end;

        std::size_t size() const { return end - begin; }
    };

    /// On a cache line of its own, since its thread writes it at every claim.
    struct alignas(64) OwnRange : std::atomic<Range> {};

    static Range range(std::size_t begin, std::size_t end) {
        return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end)};
    }

    bool steal(std::size_t seat, Range& own) {
        for (;;) {
            std::atomic<Range>* victim = nullptr;
            Range seen{};
            for (auto& other : ranges_)
                if (const Range left = other.load(kRelaxed); left.size() > seen.size()) victim = &other, seen = left;
            if (!victim) return false;
            const std::size_t kept = seen.size() < 2 * shortest_run_ ? 0 : seen.size() / 2;
            if (!victim->compare_exchange_weak(seen, range(seen.begin, seen.begin + kept), kRelaxed)) continue;
            ranges_[seat].store(own = range(seen.begin + kept, seen.end), kRelaxed);
            return true;
        }
    }

    std::vector<OwnRange> ranges_;
    const std::size_t shortest_run_;
    const std::size_t longest_run_;
};

}  // namespace vinostream
