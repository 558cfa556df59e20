#pragma once

#include <cstddef>

namespace vinostream {

/// Someone waits for interactive work: a reply, a short clip, live captions. Of bulk work only the throughput counts.
enum class Priority { interactive, bulk };

/// Bulk work gets one turn for this many of interactive work: in time on the cores, and in admissions.
inline constexpr std::size_t kInteractiveTurns = 3;

/// Says that interactive work is under way. While there is one, every engine of the process holds bulk work back.
struct Claim {
    Claim();
    Claim(const Claim&) = delete;
    ~Claim();

    static bool any();
};

}  // namespace vinostream
