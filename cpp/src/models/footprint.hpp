#pragma once

#include <filesystem>
#include <string>

#include "weights/checkpoint.hpp"

namespace vinostream {

/// Throws a `ModelError` if the weights alone would not fit in memory. It reads only the checkpoint's headers. Of a
/// language model, the towers and the tables that stay on disk don't count.
void require_memory(const Checkpoint& checkpoint, bool is_language_model, const std::string& weights,
                    const std::filesystem::path& folder);

}  // namespace vinostream
