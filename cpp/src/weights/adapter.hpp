#pragma once

#include <filesystem>

#include "weights/checkpoint.hpp"

namespace vinostream {

/// Merges a LoRA (Hu et al., 2021), as PEFT saves it, into the checkpoint's tensors. They change as they are read, so a
/// load from the weight cache computes nothing. An adapter that does not fit, or has a feature that we lack, is a
/// `ModelError`.
void merge_adapter(const std::filesystem::path& folder, Checkpoint& checkpoint);

}  // namespace vinostream
