#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace vinostream {

/// Hyperthreads of one core count once, since one alone keeps its multipliers busy. Up to four count all the same:
/// there they hide the waits for memory, and cost little in each join.
std::size_t count_cores(std::span<const int> cpus, const std::filesystem::path& root);
/// The cores that this process may use, by its affinity and its control groups. `root` holds /proc and /sys.
std::size_t usable_cores(const std::filesystem::path& root = "/");
/// The machine's memory in bytes, or the limit of a control group if that is lower.
std::size_t memory_limit(const std::filesystem::path& root = "/");
/// The bytes that this process has in memory now, with the files that it maps.
std::size_t resident_memory();

}  // namespace vinostream
