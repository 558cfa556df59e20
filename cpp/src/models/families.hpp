#pragma once

#include <memory>

#include "core/json.hpp"
#include "models/decoder.hpp"
#include "models/speech_model.hpp"

// One file defines each of these. registry.cpp says which `model_type` is which.
namespace vinostream {

Architecture llama(const Json& config, const Checkpoint& checkpoint);

std::unique_ptr<SpeechModel> whisper(const Json& config, const Json& generation_config,
                                     std::shared_ptr<Backend> backend);

}  // namespace vinostream
