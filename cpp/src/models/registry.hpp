#pragma once

#include <filesystem>
#include <memory>

#include "decoding/model.hpp"
#include "models/speech/speech_model.hpp"
#include "models/vision/vision_model.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/scheduler_config.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

class Encoder;
class Recognizer;
struct ModelSource;
namespace parakeet {
class Model;
}

/// Throws a `ModelError` if the settings alone show that no pipeline takes the checkpoint. It spares a download.
void check_supported(const std::filesystem::path& folder);
/// What the model's weights would take in memory. It reads only the headers of its files.
double model_weight_bytes(const std::filesystem::path& folder, const ModelOptions& options);

/// All throw `std::invalid_argument` for bad options and `ModelError` for a bad folder.
std::unique_ptr<Model> load_language_model(const std::filesystem::path& folder, const ModelOptions& options);
std::unique_ptr<SpeechModel> load_speech_model(const std::filesystem::path& folder, const ModelOptions& options);
std::unique_ptr<parakeet::Model> load_parakeet(const std::filesystem::path& folder, const ModelOptions& options);
/// Whisper or Parakeet.
std::unique_ptr<Recognizer> load_recognizer(const std::filesystem::path& folder, const ModelOptions& options,
                                            const SchedulerConfig& scheduler_config);
/// `longest_edge` replaces the size to which the model's processor scales a picture.
std::unique_ptr<VisionModel> load_vision_model(const std::filesystem::path& folder, const ModelOptions& options,
                                               std::optional<std::size_t> longest_edge);
/// With `scores` it is a cross-encoder, whose head gives the score of a pair.
std::unique_ptr<Encoder> load_encoder(const ModelSource& source, bool scores);

}  // namespace vinostream
