#pragma once

#include <filesystem>
#include <string>

#include "weights/checkpoint.hpp"

namespace vinostream {

/// What the weights take in memory, by the checkpoint's headers. Towers of a language model, and tables that stay on
/// disk, don't count.
double weight_bytes(const Checkpoint& checkpoint, bool is_language_model, const std::string& weights);
/// Throws a `ModelError` if that alone would not fit.
void require_memory(const Checkpoint& checkpoint, bool is_language_model, const std::string& weights,
                    const std::filesystem::path& folder);

}  // namespace vinostream
