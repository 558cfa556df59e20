#pragma once

#include <filesystem>

#include "voice/voice.hpp"

namespace vinostream {

/// `path` is an .onnx file with its .onnx.json beside it, or a folder that holds one. Throws `ModelError`.
Voice load_piper_voice(const std::filesystem::path& path, const ModelOptions& options);

}  // namespace vinostream
