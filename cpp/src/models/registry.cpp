#include "models/registry.hpp"

#include <map>
#include <stdexcept>

#include "models/families.hpp"
#include "models/footprint.hpp"
#include "models/image/registry.hpp"
#include "models/speech/parakeet/recognizer.hpp"
#include "models/speech/whisper/recognizer.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

namespace fs = std::filesystem;

const std::map<std::string, Architecture (*)(const Json&, const Checkpoint&)> kLanguageModels = {
    {"gemma3", gemma3},
    {"gemma3_text", gemma3},
    {"gemma4", gemma4},
    {"gemma4_text", gemma4},
    {"gemma4_unified", gemma4},
    {"gemma4_unified_text", gemma4},
    {"gpt2", gpt2},
    {"lfm2", lfm2},
    {"lfm2_moe", lfm2},
    {"lfm2_vl", lfm2},
    {"llama", llama},
    {"mistral", mistral},
    {"phi3", phi3},
    {"qwen2", qwen2},
    {"qwen3", qwen3},
    {"qwen3_5", qwen3_5},
    {"qwen3_5_moe", qwen3_5},
    {"qwen3_5_moe_text", qwen3_5},
    {"qwen3_5_text", qwen3_5},
    {"qwen3_moe", qwen3_moe},
    {"smollm3", smollm3},
};

Json read_config(const fs::path& folder) {
    std::error_code ignored;
    if (!is_directory(folder, ignored)) throw ModelError(folder, "there is no such folder");
    return Json::load(folder / "config.json");
}

/// Where a folder has a checkpoint too, that is taken: it runs faster.
bool is_exported(const fs::path& folder, const std::string& graph) {
    const auto has = [&](const std::string& name) {
        std::error_code ignored;
        return exists(folder / name, ignored);
    };
    return (has(graph + ".xml") || has(graph + ".bin")) && !has("model.safetensors") &&
           !has("model.safetensors.index.json");
}

void refuse_quantised(const Json& config) {
    for (const char* field : {"quantization_config", "quantization"})
        if (config[field].present())
            config[field].fail(
                "marks a checkpoint that is already quantised, which is not supported. "
                "Load the original, in f32, f16 or bf16, and choose weights=\"int8\" or \"int4\"");
}

Checkpoint read_checkpoint(const Json& config, const fs::path& folder, const ModelOptions& options) {
    refuse_quantised(config);
    Checkpoint checkpoint(folder);
    require_memory(checkpoint, kLanguageModels.contains(config["model_type"].as<std::string>()), options.weights,
                   folder);
    return checkpoint;
}

bool is_vision_model(const Json& type) {
    return type.as<std::string>() == "idefics3" || type.as<std::string>() == "smolvlm";
}

bool is_parakeet(const Json& type) {
    const auto name = type.as<std::string>();
    return name == "parakeet_tdt" || name == "parakeet_rnnt" || name == "parakeet_ctc";
}

[[noreturn]] void refuse_language_model(const Json& type) {
    if (type.as<std::string>() == "whisper") type.fail("is \"whisper\", a speech model: load it with WhisperPipeline");
    if (is_parakeet(type)) type.fail("is " + type.dump() + ", a speech model: load it with ASRPipeline");
    if (is_vision_model(type))
        type.fail("is " + type.dump() + ", a model that sees pictures: load it with VLMPipeline");
    std::string supported;
    for (const auto& [name, _] : kLanguageModels) supported += (supported.empty() ? "" : ", ") + name;
    type.fail("is " + type.dump() + ", which is not supported. These are: " + supported +
              ". For another, run `optimum-cli export openvino --model MODEL FOLDER` and load that folder");
}

}  // namespace

void check_supported(const fs::path& folder) {
    if (std::error_code ignored; exists(folder / "model_index.json", ignored)) return check_diffusion_supported(folder);
    const Json config = read_config(folder);
    const Json type = config["model_type"];
    const auto name = type.as<std::string>();
    if (!kLanguageModels.contains(name) && name != "whisper" && !is_parakeet(type) && !is_vision_model(type))
        refuse_language_model(type);
    refuse_quantised(config);
}

std::unique_ptr<Model> load_language_model(const fs::path& folder, const ModelOptions& options) {
    const ModelOptions resolved = resolve(options);
    const Json config = read_config(folder);
    const auto family = kLanguageModels.find(config["model_type"].as<std::string>());
    if (is_exported(folder, "openvino_model")) return exported_decoder(config, folder / "openvino_model.xml", resolved);
    if (family == kLanguageModels.end()) refuse_language_model(config["model_type"]);

    const auto backend = std::make_shared<Backend>(read_checkpoint(config, folder, resolved), resolved);
    Architecture architecture = family->second(config, backend->checkpoint());
    architecture.model_type = family->first;
    auto model = std::make_unique<Decoder>(backend, std::move(architecture));
    backend->save_packed_weights();
    return model;
}

std::unique_ptr<SpeechModel> load_speech_model(const fs::path& folder, const ModelOptions& options) {
    const ModelOptions resolved = resolve(options);
    const Json config = read_config(folder);
    const Json type = config["model_type"];
    if (type.as<std::string>() != "whisper")
        type.fail("is " + type.dump() + ", but WhisperPipeline supports only whisper" +
                  (is_parakeet(type) ? ": load it with ASRPipeline" : ""));

    const bool exported =
        is_exported(folder, "openvino_encoder_model") || is_exported(folder, "openvino_decoder_model");
    const auto backend = std::make_shared<Backend>(
        exported ? exported_whisper(config, folder) : read_checkpoint(config, folder, resolved), resolved);
    auto model = whisper(config, Json::load_if_present(folder / "generation_config.json"), backend);
    backend->save_packed_weights();
    return model;
}

std::unique_ptr<parakeet::Model> load_parakeet(const fs::path& folder, const ModelOptions& options) {
    const ModelOptions resolved = resolve(options);
    if (resolved.device != "CPU")
        throw std::invalid_argument("Parakeet runs only on the CPU. For device \"" + resolved.device +
                                    "\", use a Whisper model, such as openai/whisper-small");
    const Json config = read_config(folder);
    const auto backend = std::make_shared<Backend>(read_checkpoint(config, folder, resolved), resolved);
    auto model = std::make_unique<parakeet::Model>(config, backend);
    backend->save_packed_weights();
    return model;
}

std::unique_ptr<Recognizer> load_recognizer(const fs::path& folder, const ModelOptions& options,
                                            const SchedulerConfig& scheduler_config) {
    scheduler_config.validate();
    const Json type = read_config(folder)["model_type"];
    if (is_parakeet(type))
        return parakeet::make_recognizer(load_parakeet(folder, options), Tokenizer(folder), scheduler_config);
    if (type.as<std::string>() != "whisper")
        type.fail("is " + type.dump() +
                  ", but ASRPipeline supports only whisper, parakeet_tdt, parakeet_rnnt and parakeet_ctc");
    return make_whisper_recognizer(load_speech_model(folder, options), folder, scheduler_config);
}

std::unique_ptr<VisionModel> load_vision_model(const fs::path& folder, const ModelOptions& options,
                                               std::optional<std::size_t> longest_edge) {
    const ModelOptions resolved = resolve(options);
    if (longest_edge == 0u || longest_edge > Tiling::kMaxEdge)
        throw std::invalid_argument("longest_edge must be between 1 and " + std::to_string(Tiling::kMaxEdge));
    const Json config = read_config(folder);
    const Json type = config["model_type"];
    if (!is_vision_model(type))
        type.fail("is " + type.dump() +
                  ", but VLMPipeline supports only idefics3 and smolvlm, as in HuggingFaceTB/SmolVLM-256M-Instruct");
    if (is_exported(folder, "openvino_language_model"))
        throw ModelError(folder, "VLMPipeline does not read exported folders: load the original checkpoint");

    Tiling tiling = Tiling::from_folder(folder);
    tiling.longest_edge = longest_edge.value_or(tiling.longest_edge);
    const auto backend = std::make_shared<Backend>(read_checkpoint(config, folder, resolved), resolved);
    auto model = idefics3(config, tiling, backend);
    backend->save_packed_weights();
    return model;
}

}  // namespace vinostream
