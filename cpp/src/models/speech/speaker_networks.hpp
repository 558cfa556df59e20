#pragma once

#include <filesystem>

#include "speech/voiceprints.hpp"
#include "vinostream/model_options.hpp"

namespace vinostream {

/// From the ONNX files of pyannote's segmentation 3.0, and of an embedding model by 3D-Speaker or WeSpeaker. Any other
/// file is a `ModelError`.
std::unique_ptr<SpeakerNetworks> load_speaker_networks(const std::filesystem::path& segmentation,
                                                       const std::filesystem::path& embedding,
                                                       const ModelOptions& options);

}  // namespace vinostream
