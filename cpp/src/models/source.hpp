#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "core/json.hpp"
#include "graph/backend.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// A model's folder, as every loader reads it: its settings, its tensors and its tokenizer.
struct ModelSource {
    /// Reads the config. Throws `std::invalid_argument` for bad options and `ModelError` for a bad folder.
    ModelSource(std::filesystem::path folder, const ModelOptions& options);
    static Json read_config(const std::filesystem::path& folder);
    static void refuse_quantised(const Json& config);

    Json type() const { return config["model_type"]; }
    /// An empty object if the model has no such file.
    Json settings(const std::string& file) const { return Json::load_if_present(folder / file); }
    Tokenizer tokenizer() const { return Tokenizer(folder); }
    /// Whether that graph is to be taken. Where a folder has a checkpoint too, it is not: that runs faster.
    bool is_exported(const std::string& graph) const;

    /// Gives `make` a backend with these tensors and the adapter, and then keeps the weights that it has packed.
    template <class Make>
    auto build(Checkpoint tensors, Make make) const {
        const std::shared_ptr<Backend> backend = backend_of(std::move(tensors));
        auto model = make(backend);
        backend->save_packed_weights();
        return model;
    }
    /// Those of the safetensors files, if they fit in memory.
    Checkpoint tensors(bool is_language_model = false) const;

    const std::filesystem::path folder;
    /// They are resolved.
    const ModelOptions options;
    const Json config;

private:
    std::shared_ptr<Backend> backend_of(Checkpoint tensors) const;
};

}  // namespace vinostream
