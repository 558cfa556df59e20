#pragma once

#include <filesystem>
#include <memory>

#include "core/json.hpp"
#include "media/tiling.hpp"
#include "models/speech/speech_model.hpp"
#include "models/text/decoder.hpp"
#include "models/vision/vision_model.hpp"

// Each of these is defined in the file of its name. registry.cpp says which `model_type` is which.
namespace vinostream {

Architecture gemma3(const Json& config, const Checkpoint& checkpoint);
Architecture gemma4(const Json& config, const Checkpoint& checkpoint);
Architecture gpt2(const Json& config, const Checkpoint& checkpoint);
Architecture lfm2(const Json& config, const Checkpoint& checkpoint);
Architecture llama(const Json& config, const Checkpoint& checkpoint);
Architecture mistral(const Json& config, const Checkpoint& checkpoint);
Architecture phi3(const Json& config, const Checkpoint& checkpoint);
Architecture qwen2(const Json& config, const Checkpoint& checkpoint);
Architecture qwen3(const Json& config, const Checkpoint& checkpoint);
Architecture qwen3_5(const Json& config, const Checkpoint& checkpoint);
Architecture qwen3_moe(const Json& config, const Checkpoint& checkpoint);
Architecture smollm3(const Json& config, const Checkpoint& checkpoint);

std::unique_ptr<VisionModel> idefics3(const Json& config, const Tiling& tiling, std::shared_ptr<Backend> backend);
std::unique_ptr<SpeechModel> whisper(const Json& config, const Json& generation_config,
                                     std::shared_ptr<Backend> backend);

/// Both take what `optimum-cli export openvino` wrote. The options are resolved.
std::unique_ptr<Model> exported_decoder(const Json& config, const std::filesystem::path& file,
                                        const ModelOptions& options);
Checkpoint exported_whisper(const Json& config, const std::filesystem::path& folder);

}  // namespace vinostream
