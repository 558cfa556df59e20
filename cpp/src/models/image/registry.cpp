#include "models/image/registry.hpp"

#include <map>

#include "diffusion/dpm_solver.hpp"
#include "models/config.hpp"
#include "models/image/pixart.hpp"
#include "models/image/t5.hpp"
#include "models/image/t5_prompt.hpp"
#include "models/image/vae.hpp"
#include "platform/limits.hpp"
#include "text/regex.hpp"
#include "text/tokenizer_file.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"
#include "weights/adapter.hpp"

namespace vinostream {
namespace {

namespace fs = std::filesystem;

/// A part's config, once its class is known to be one of these.
Json read_part(const fs::path& folder, const Json& index, const std::string& part,
               const std::vector<std::string>& classes) {
    const std::vector<Json> entry = index[part].elements();
    if (entry.size() != 2 || !entry[1].is_string()) index[part].fail("must name a library and a class");
    if (!std::ranges::count(classes, entry[1].as<std::string>()))
        index[part].fail("is " + entry[1].dump() + ", but only " + classes[0] + " is supported");
    const Json config = Json::load(folder / part / "config.json");
    refuse_if_set(config["quantization_config"]);
    return config;
}

template <std::size_t PromptTokens>
DiffusionModel load_pixart(const fs::path& folder, const Json& index, const ModelOptions& options) {
    const std::string stem = "diffusion_pytorch_model";
    const Json vae_config = read_part(folder, index, "vae", {"AutoencoderKL"});
    const Json text_config = read_part(folder, index, "text_encoder", {"T5EncoderModel"});
    const Json config = read_part(folder, index, "transformer", {"PixArtTransformer2DModel", "Transformer2DModel"});
    const Tokenizer tokenizer(folder / "tokenizer");
    Checkpoint weights(folder / "transformer", stem);  // a missing file is reported before minutes of packing
    if (options.adapter) merge_adapter(*options.adapter, weights);

    auto vae = std::make_unique<VaeDecoder>(vae_config, Checkpoint(folder / "vae", stem), options);
    auto encoder = std::make_unique<T5Encoder>(text_config, Checkpoint(folder / "text_encoder"), options);
    if (tokenizer.get_vocab_size() > encoder->vocabulary_size())
        text_config["vocab_size"].fail("is less than the tokenizer's " + std::to_string(tokenizer.get_vocab_size()));
    auto transformer =
        std::make_unique<PixArtTransformer>(config, std::move(weights), options, encoder->width(), vae->scale());
    if (transformer->channels() != vae->channels())
        config["in_channels"].fail("must be the VAE's latent_channels, " + std::to_string(vae->channels()));

    const std::size_t memory = memory_limit();
    DiffusionInfo info{.channels = vae->channels(),
                       .scale = vae->scale(),
                       .patch = transformer->patch(),
                       .trained_side = transformer->sample_size() * vae->scale(),
                       .prompt_tokens = PromptTokens,
                       .patch_bytes = transformer->patch_bytes(),
                       .place_bytes = vae->place_bytes(),
                       .free_bytes = memory - std::min(memory, transformer->weight_bytes()),
                       .tokenize = std::bind_front(tokenize_caption, tokenizer)};
    return {std::move(info), std::move(encoder), std::move(transformer), std::move(vae)};
}

const std::map<std::string, DiffusionModel (*)(const fs::path&, const Json&, const ModelOptions&)> kPipelines = {
    {"PixArtAlphaPipeline", load_pixart<120>},
    {"PixArtSigmaPipeline", load_pixart<300>},
};

const std::map<std::string, NoiseSchedule (*)(const Json&)> kSchedulers = {
    {"DPMSolverMultistepScheduler", dpm_solver},
};

template <class Loader>
Loader look_up(const std::map<std::string, Loader>& loaders, const Json& name) {
    if (const auto found = loaders.find(name.as<std::string>()); found != loaders.end()) return found->second;
    std::string supported;
    for (const auto& [each, _] : loaders) supported += (supported.empty() ? "" : ", ") + each;
    name.fail("is " + name.dump() + ", which is not supported. These are: " + supported);
}

Json read_index(const fs::path& folder) {
    std::error_code ignored;
    if (!is_directory(folder, ignored)) throw ModelError(folder, "there is no such folder");
    if (!exists(folder / "model_index.json", ignored))
        throw ModelError(folder / "model_index.json", "the file is missing, so this is not a whole diffusers pipeline");
    return Json::load(folder / "model_index.json");
}

NoiseSchedule read_schedule(const fs::path& folder, const Json& index) {
    const std::vector<Json> entry = index["scheduler"].elements();
    if (entry.size() != 2) index["scheduler"].fail("must name a library and a class");
    const auto load = look_up(kSchedulers, entry[1]);
    // Python writes a missing bound as -Infinity, which is not JSON.
    const fs::path file = folder / "scheduler" / "scheduler_config.json";
    return load(Json::parse(Regex::literal("-Infinity").replace(utf8::repair(read_text_file(file)), "null"), file));
}

}  // namespace

void check_diffusion_supported(const fs::path& folder) {
    const Json index = read_index(folder);
    look_up(kPipelines, index["_class_name"]);
    read_schedule(folder, index);
}

DiffusionModel load_diffusion_model(const fs::path& folder, const ModelOptions& options) {
    const ModelOptions resolved = resolve(options);
    const Json index = read_index(folder);
    const auto load = look_up(kPipelines, index["_class_name"]);
    NoiseSchedule schedule = read_schedule(folder, index);
    DiffusionModel model = load(folder, index, resolved);
    model.info.schedule = std::move(schedule);
    model.info.description = {{"model_type", index["_class_name"].as<std::string>()},
                              {"weights", resolved.weights},
                              {"kernels", resolved.kernels},
                              {"instruction_set", kernels::active().name},
                              {"threads", resolved.threads.value_or(1)},
                              {"device", resolved.device},
                              {"width", model.info.trained_side},
                              {"height", model.info.trained_side},
                              {"max_sequence_length", model.info.prompt_tokens}};
    return model;
}

}  // namespace vinostream
