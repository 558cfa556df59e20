#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/encoder/pooling.hpp"
#include "models/source.hpp"

namespace vinostream {

/// How a model is to be used, by the files that sentence-transformers saves beside it. Any of them may be missing.
struct SentenceSettings {
    explicit SentenceSettings(const ModelSource& source);

    /// Reads the pooling, the dense layers that follow it for vectors of `width`, and the normalising.
    void read_modules(const ModelSource& source, std::size_t width);

    std::optional<std::size_t> max_length;
    bool lower_case = false;
    std::string query_prompt, document_prompt;
    /// Whether a cross-encoder's score goes through a sigmoid.
    bool sigmoid = true;

    std::optional<Pooling> pooling;
    bool pools_prompt = true;
    std::vector<HeadLayer> dense_layers;
    bool normalize = false;
};

}  // namespace vinostream
