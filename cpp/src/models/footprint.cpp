#include "models/footprint.hpp"

#include <cstdio>

#include "models/config.hpp"
#include "platform/limits.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

std::string in_gigabytes(double bytes) {
    char text[32];
    std::snprintf(text, sizeof text, bytes < 1e9 ? "%.2f GB" : "%.1f GB", bytes / 1e9);
    return text;
}

}  // namespace

double weight_bytes(const Checkpoint& checkpoint, bool is_language_model, const std::string& weights) {
    const auto count = [&](const std::string& prefix) { return static_cast<double>(checkpoint.count_values(prefix)); };
    const std::string root = decoder_root(checkpoint);
    const bool has_layers = is_language_model && count(root + "layers.") > 0;
    double body = count(has_layers ? root + "layers." : "");
    for (const char* encoder : {"", "bert.", "roberta.", "mpnet."})
        body -= count(encoder + std::string("embeddings.word"));
    const double head = has_layers ? count(root + "embed_tokens.") : 0;

    const auto for_each_weight = [](kernels::Format stored) {
        constexpr std::size_t kColumns = 4096;
        return static_cast<double>(kernels::active().strip_bytes(stored, kColumns)) / (kColumns * kernels::kStripRows);
    };
    const kernels::Format format = weights == "f32"    ? kernels::Format::F32
                                   : weights == "int8" ? kernels::Format::Int8
                                                       : kernels::Format::Int4;
    return body * for_each_weight(format) + head * for_each_weight(weights == "int4" ? kernels::Format::Int8 : format);
}

void require_memory(const Checkpoint& checkpoint, bool is_language_model, const std::string& weights,
                    const std::filesystem::path& folder) {
    const auto bytes_with = [&](const std::string& name) { return weight_bytes(checkpoint, is_language_model, name); };
    const auto needs = [&](const std::string& name) {
        return in_gigabytes(bytes_with(name)) + " with weights=\"" + name + '"';
    };

    const auto memory = static_cast<double>(memory_limit());
    if (bytes_with(weights) <= memory) return;
    const std::string problem = "the model takes " + needs(weights) + ", but the memory holds " + in_gigabytes(memory);
    for (const char* smaller : {"int8", "int4"})
        if (bytes_with(smaller) <= memory) throw ModelError(folder, problem + ". It would fit in " + needs(smaller));
    throw ModelError(folder, problem + (weights == "int4" ? "" : ", and it still takes " + needs("int4")) +
                                 ". Choose a smaller model");
}

}  // namespace vinostream
