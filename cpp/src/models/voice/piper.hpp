#pragma once

#include <filesystem>

#include "voice/voice.hpp"

namespace vinostream {

/// `path` is an .onnx file with its .onnx.json beside it, or a folder that holds one. Throws `ModelError`.
std::unique_ptr<Voice> load_piper_voice(const std::filesystem::path& path, const ModelOptions& options);

/// Has voices use the espeak-ng and the network for Arabic in this folder of the piper-tts package. `library` is the
/// package's espeak-ng, or a copy. It is for the time before any voice is loaded.
void use_piper_package(const std::filesystem::path& folder, const std::string& library);

/// These two throw what loading would, if the voice could not be read as Piper reads it. They need none of its weights.
/// `language` is as in a voice's name: "zh".
void check_piper_language(const std::string& language, const std::string& voice);
void check_piper_config(const std::filesystem::path& file);

}  // namespace vinostream
