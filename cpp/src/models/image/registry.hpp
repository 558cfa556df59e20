#pragma once

#include <filesystem>

#include "diffusion/model.hpp"

namespace vinostream {

/// Throws a `ModelError` unless we have the pipeline and the scheduler that a diffusers folder names. It reads only
/// model_index.json and the scheduler's config.
void check_diffusion_supported(const std::filesystem::path& folder);
DiffusionModel load_diffusion_model(const std::filesystem::path& folder, const ModelOptions& options);

}  // namespace vinostream
