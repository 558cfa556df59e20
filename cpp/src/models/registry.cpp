#include "models/registry.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "models/encoder/bert.hpp"
#include "models/encoder/causal_encoder.hpp"
#include "models/families.hpp"
#include "models/footprint.hpp"
#include "models/image/registry.hpp"
#include "models/source.hpp"
#include "models/speech/parakeet/recognizer.hpp"
#include "models/speech/whisper/recognizer.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

namespace fs = std::filesystem;

using Describe = Architecture (*)(const Json&, const Checkpoint&);

enum class ModelKind { language, vision, whisper, parakeet, encoder };

/// What a `model_type` is. A language model has the function that describes it.
struct Family {
    Family(Describe describe) : kind(ModelKind::language), architecture(describe) {}
    Family(ModelKind of) : kind(of) {}

    ModelKind kind;
    Describe architecture = nullptr;
};

const std::map<std::string, Family> kFamilies = {
    {"bert", ModelKind::encoder},
    {"camembert", ModelKind::encoder},
    {"gemma3", gemma3},
    {"gemma3_text", gemma3},
    {"gemma4", gemma4},
    {"gemma4_text", gemma4},
    {"gemma4_unified", gemma4},
    {"gemma4_unified_text", gemma4},
    {"gpt2", gpt2},
    {"idefics3", ModelKind::vision},
    {"lfm2", lfm2},
    {"lfm2_moe", lfm2},
    {"lfm2_vl", lfm2},
    {"llama", llama},
    {"mistral", mistral},
    {"mpnet", ModelKind::encoder},
    {"parakeet_ctc", ModelKind::parakeet},
    {"parakeet_rnnt", ModelKind::parakeet},
    {"parakeet_tdt", ModelKind::parakeet},
    {"phi3", phi3},
    {"qwen2", qwen2},
    {"qwen3", qwen3},
    {"qwen3_5", qwen3_5},
    {"qwen3_5_moe", qwen3_5},
    {"qwen3_5_moe_text", qwen3_5},
    {"qwen3_5_text", qwen3_5},
    {"qwen3_moe", qwen3_moe},
    {"roberta", ModelKind::encoder},
    {"smollm3", smollm3},
    {"smolvlm", ModelKind::vision},
    {"whisper", ModelKind::whisper},
    {"xlm-roberta", ModelKind::encoder},
};

const std::map<ModelKind, std::string> kUses = {
    {ModelKind::language, "a language model: load it with LLMPipeline"},
    {ModelKind::vision, "a model that sees pictures: load it with VLMPipeline"},
    {ModelKind::whisper, "a speech model: load it with WhisperPipeline"},
    {ModelKind::parakeet, "a speech model: load it with ASRPipeline"},
    {ModelKind::encoder, "a text encoder: load it with TextEmbeddingPipeline or TextRerankPipeline"},
};

/// The family of `type`, if it is of one of the kinds that `user` takes.
const Family& family_of(const Json& type, const std::string& user, const std::vector<ModelKind>& kinds) {
    const auto found = kFamilies.find(type.as<std::string>());
    if (found != kFamilies.end() && std::ranges::count(kinds, found->second.kind)) return found->second;
    std::string supported;
    for (const auto& [name, family] : kFamilies)
        if (std::ranges::count(kinds, family.kind)) supported += (supported.empty() ? "" : ", ") + name;
    if (found != kFamilies.end())
        type.fail("is " + type.dump() + ", " + kUses.at(found->second.kind) + ". " + user + " supports only " +
                  supported);
    type.fail("is " + type.dump() + ", which is not supported. " + user + " supports only " + supported +
              (kinds.front() == ModelKind::language ? ". For another language model, run `optimum-cli export openvino "
                                                      "--model MODEL FOLDER` and load that folder"
                                                    : ""));
}

const Family& family_of(const Json& type) {
    return family_of(
        type, "vinostream",
        {ModelKind::language, ModelKind::vision, ModelKind::whisper, ModelKind::parakeet, ModelKind::encoder});
}

std::unique_ptr<Decoder> build_decoder(const ModelSource& source, const Json& config, Decoder::Output output) {
    return source.build(source.tensors(true), [&](const auto& backend) {
        Architecture architecture = family_of(source.type()).architecture(config, backend->checkpoint());
        architecture.model_type = source.type().as<std::string>();
        return std::make_unique<Decoder>(backend, std::move(architecture), output);
    });
}

void refuse_exported(const ModelSource& source, const std::string& graph, const std::string& user) {
    if (source.is_exported(graph))
        throw ModelError(source.folder, user + " does not read exported folders: load the original checkpoint");
}

}  // namespace

void check_supported(const fs::path& folder) {
    if (std::error_code ignored; exists(folder / "model_index.json", ignored)) return check_diffusion_supported(folder);
    const Json config = ModelSource::read_config(folder);
    family_of(config["model_type"]);
    ModelSource::refuse_quantised(config);
}

double model_weight_bytes(const fs::path& folder, const ModelOptions& options) {
    const ModelSource source(folder, options);
    double exported = 0;
    for (const char* graph : {"openvino_model", "openvino_encoder_model", "openvino_decoder_model"})
        if (source.is_exported(graph))
            exported += static_cast<double>(File(folder / (graph + std::string(".bin"))).size());
    if (exported > 0) return exported;
    return weight_bytes(Checkpoint(folder), family_of(source.type()).kind == ModelKind::language, options.weights);
}

std::unique_ptr<Model> load_language_model(const fs::path& folder, const ModelOptions& options) {
    const ModelSource source(folder, options);
    if (options.adapter) refuse_exported(source, "openvino_model", "a pipeline with an adapter");
    if (source.is_exported("openvino_model"))
        return exported_decoder(source.config, folder / "openvino_model.xml", source.options);
    family_of(source.type(), "LLMPipeline", {ModelKind::language});
    return build_decoder(source, source.config, Decoder::Output::logits);
}

std::unique_ptr<SpeechModel> load_speech_model(const fs::path& folder, const ModelOptions& options) {
    const ModelSource source(folder, options);
    family_of(source.type(), "WhisperPipeline", {ModelKind::whisper});
    const bool exported = source.is_exported("openvino_encoder_model") || source.is_exported("openvino_decoder_model");
    return source.build(exported ? exported_whisper(source.config, folder) : source.tensors(),
                        [&](const auto& backend) {
                            return whisper(source.config, source.settings("generation_config.json"), backend);
                        });
}

std::unique_ptr<parakeet::Model> load_parakeet(const fs::path& folder, const ModelOptions& options) {
    const ModelSource source(folder, options);
    if (options.device != "CPU")
        throw std::invalid_argument("Parakeet runs only on the CPU. For device \"" + options.device +
                                    "\", use a Whisper model, such as openai/whisper-small");
    return source.build(source.tensors(),
                        [&](const auto& backend) { return std::make_unique<parakeet::Model>(source.config, backend); });
}

std::unique_ptr<Recognizer> load_recognizer(const fs::path& folder, const ModelOptions& options,
                                            const SchedulerConfig& scheduler_config) {
    scheduler_config.validate();
    const ModelSource source(folder, options);
    if (family_of(source.type(), "ASRPipeline", {ModelKind::whisper, ModelKind::parakeet}).kind == ModelKind::parakeet)
        return parakeet::make_recognizer(load_parakeet(folder, options), source.tokenizer(), scheduler_config);
    return make_whisper_recognizer(load_speech_model(folder, options), folder, scheduler_config);
}

std::unique_ptr<VisionModel> load_vision_model(const fs::path& folder, const ModelOptions& options,
                                               std::optional<std::size_t> longest_edge) {
    if (longest_edge == 0u || longest_edge > Tiling::kMaxEdge)
        throw std::invalid_argument("longest_edge must be between 1 and " + std::to_string(Tiling::kMaxEdge));
    const ModelSource source(folder, options);
    family_of(source.type(), "VLMPipeline", {ModelKind::vision});
    refuse_exported(source, "openvino_language_model", "VLMPipeline");
    Tiling tiling = Tiling::from_folder(folder);
    tiling.longest_edge = longest_edge.value_or(tiling.longest_edge);
    return source.build(source.tensors(),
                        [&](const auto& backend) { return idefics3(source.config, tiling, backend); });
}

std::unique_ptr<Encoder> load_encoder(const ModelSource& source, bool scores) {
    const std::string user = scores ? "TextRerankPipeline" : "TextEmbeddingPipeline";
    refuse_exported(source, "openvino_model", user);
    std::vector kinds = {ModelKind::encoder};
    if (!scores) kinds.push_back(ModelKind::language);
    if (family_of(source.type(), user, kinds).kind == ModelKind::encoder)
        return source.build(source.tensors(),
                            [&](const auto& backend) { return bert(source.config, backend, scores); });
    // Such a checkpoint may have no head, whatever its config says.
    const Json headless = Json::parse(R"({"tie_word_embeddings": true})", source.config.file());
    return causal_encoder(build_decoder(source, headless.with_defaults(source.config.dump()), Decoder::Output::states));
}

}  // namespace vinostream
