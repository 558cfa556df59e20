#pragma once

#include <filesystem>

#include "voice/voice.hpp"

namespace vinostream {

/// Whether this folder is laid out as Kokoro is published, in part at least.
bool is_kokoro(const std::filesystem::path& folder);
/// The folder has onnx/model.onnx, tokenizer.json and voices/*.bin. Throws `ModelError`.
std::unique_ptr<Voice> load_kokoro(const std::filesystem::path& folder, const ModelOptions& options);

}  // namespace vinostream
