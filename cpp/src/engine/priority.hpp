#pragma once

#include <cstddef>
#include <optional>

#include "vinostream/model_options.hpp"

namespace vinostream {

/// Someone waits for interactive work: a reply, a short clip, live captions. Of bulk work only the throughput counts.
enum class Priority { interactive, bulk };

/// Bulk work gets one turn for this many of interactive work: in time on the cores, and in admissions.
inline constexpr std::size_t kInteractiveTurns = 3;

/// Says that interactive work is under way. While there is one, the bulk work of every engine gives way.
class Claim {
public:
    /// Of work that runs on so many threads, or on all.
    explicit Claim(std::optional<std::size_t> threads = {});
    Claim(const Claim&) = delete;
    ~Claim();

    static bool any();
    /// Whether bulk work may keep one core meanwhile: one that is idle, or no more than its share of them.
    static bool leave_a_core();

private:
    const bool takes_all_;
};

/// Those that a model runs on, if it says.
std::optional<std::size_t> threads_of(const Description& description);

}  // namespace vinostream
