#pragma once

#include <cstddef>
#include <filesystem>

namespace vinostream {

/// The cores that this process may use, by its affinity and its control groups. `root` holds /proc and /sys.
std::size_t usable_cores(const std::filesystem::path& root = "/");
/// The machine's memory in bytes, or the limit of a control group if that is lower.
std::size_t memory_limit(const std::filesystem::path& root = "/");

}  // namespace vinostream
