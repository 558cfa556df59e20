#include "models/source.hpp"

#include "models/footprint.hpp"
#include "vinostream/errors.hpp"
#include "weights/adapter.hpp"

namespace vinostream {

ModelSource::ModelSource(std::filesystem::path path, const ModelOptions& given)
    : folder(std::move(path)), options(resolve(given)), config(read_config(folder)) {}

Json ModelSource::read_config(const std::filesystem::path& folder) {
    std::error_code ignored;
    if (!is_directory(folder, ignored)) throw ModelError(folder, "there is no such folder");
    if (!exists(folder / "config.json", ignored) && exists(folder / "adapter_config.json", ignored))
        throw ModelError(folder, "this is an adapter: load the model that it was made for, and give it as adapter=");
    return Json::load(folder / "config.json");
}

void ModelSource::refuse_quantised(const Json& config) {
    for (const char* field : {"quantization_config", "quantization"})
        if (config[field].present())
            config[field].fail(
                "marks a checkpoint that is already quantised, which is not supported. "
                "Load the original, in f32, f16 or bf16, and choose weights=\"int8\" or \"int4\"");
}

bool ModelSource::is_exported(const std::string& graph) const {
    const auto has = [&](const std::string& name) {
        std::error_code ignored;
        return exists(folder / name, ignored);
    };
    return (has(graph + ".xml") || has(graph + ".bin")) && !has("model.safetensors") &&
           !has("model.safetensors.index.json");
}

Checkpoint ModelSource::tensors(bool is_language_model) const {
    refuse_quantised(config);
    Checkpoint checkpoint(folder);
    require_memory(checkpoint, is_language_model, options.weights, folder);
    return checkpoint;
}

std::shared_ptr<Backend> ModelSource::backend_of(Checkpoint tensors) const {
    if (options.adapter) merge_adapter(*options.adapter, tensors);
    return std::make_shared<Backend>(std::move(tensors), options);
}

}  // namespace vinostream
