#include "models/registry.hpp"

#include <map>

#include "models/families.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

const std::map<std::string, Architecture (*)(const Json&, const Checkpoint&)> kLanguageModels = {
    {"llama", llama},
};

Json read_config(const std::filesystem::path& folder) {
    std::error_code ignored;
    if (!is_directory(folder, ignored)) throw ModelError(folder, "there is no such folder");
    Json config = Json::load(folder / "config.json");
    if (config["quantization_config"].present())
        config["quantization_config"].fail(
            "marks a checkpoint that is already quantised, which is not supported. "
            "Load the original, in f32, f16 or bf16, and choose weights=\"int8\" or \"int4\"");
    return config;
}

}  // namespace

std::unique_ptr<Model> load_language_model(const std::filesystem::path& folder, const ModelOptions& options) {
    const ModelOptions resolved = resolve(options);
    const Json config = read_config(folder);
    const Json type = config["model_type"];
    const auto family = kLanguageModels.find(type.as<std::string>());
    if (family == kLanguageModels.end()) {
        if (type.as<std::string>() == "whisper")
            type.fail("is \"whisper\", a speech model: load it with WhisperPipeline");
        std::string supported;
        for (const auto& [name, _] : kLanguageModels) supported += (supported.empty() ? "" : ", ") + name;
        type.fail("is " + type.dump() + ", which is not supported. These are: " + supported);
    }
    const auto backend = std::make_shared<Backend>(folder, resolved);
    Architecture architecture = family->second(config, backend->checkpoint());
    architecture.model_type = family->first;
    auto model = std::make_unique<Decoder>(backend, std::move(architecture));
    backend->save_packed_weights();
    return model;
}

std::unique_ptr<SpeechModel> load_speech_model(const std::filesystem::path& folder, const ModelOptions& options) {
    const ModelOptions resolved = resolve(options);
    const Json config = read_config(folder);
    const Json type = config["model_type"];
    if (type.as<std::string>() != "whisper")
        type.fail("is " + type.dump() + ", but WhisperPipeline supports only whisper");
    const auto backend = std::make_shared<Backend>(folder, resolved);
    auto model = whisper(config, Json::load_if_present(folder / "generation_config.json"), backend);
    backend->save_packed_weights();
    return model;
}

}  // namespace vinostream
