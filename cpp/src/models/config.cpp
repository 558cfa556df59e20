#include "models/config.hpp"

#include <algorithm>
#include <cmath>

namespace vinostream {

std::string decoder_root(const Checkpoint& checkpoint) {
    for (const char* root : {"model.language_model.", "language_model.model.", "model.text_model.", ""})
        if (checkpoint.count_values(std::string(root) + "layers.") > 0) return root;
    return "model.";
}

Activation read_activation(const Json& field, Activation fallback) {
    if (!field.present()) return fallback;
    const auto name = field.as<std::string>();
    if (name == "silu" || name == "swish") return Activation::Silu;
    if (name == "gelu") return Activation::Gelu;
    if (name == "gelu_new" || name == "gelu_pytorch_tanh") return Activation::GeluTanh;
    field.fail("is " + field.dump() + ", but only silu, gelu, gelu_new and gelu_pytorch_tanh are supported");
}

std::size_t read_divisor(const Json& field, std::size_t whole, const std::string& of_what) {
    const std::size_t count = field.dimension();
    if (whole % count)
        field.fail("must divide " + of_what + ", but " + field.dump() + " does not divide " + std::to_string(whole));
    return count;
}

float read_positive(const Json& field) {
    const auto value = field.as<float>();
    if (!(value > 0 && std::isfinite(value))) field.fail("must be positive, not " + field.dump());
    return value;
}

void refuse_if_set(const Json& field) {
    refuse_unless(field, {"false"});
}

void refuse_unless(const Json& field, const std::vector<std::string>& allowed) {
    if (field.present() && !std::ranges::count(allowed, field.dump()))
        field.fail("is " + field.dump() + ", which is not supported");
}

std::vector<bool> read_layer_types(const Json& config, std::size_t layers, const std::string& special,
                                   const std::function<bool(std::size_t)>& by_default) {
    const std::vector<Json> types = config["layer_types"].elements();
    if (config["layer_types"].present() && types.size() != layers)
        config["layer_types"].fail("must have an entry for each of the " + std::to_string(layers) + " layers");
    std::vector<bool> is_special;
    for (std::size_t layer = 0; layer < layers; ++layer) {
        is_special.push_back(types.empty() ? by_default(layer) : types[layer].as<std::string>() == special);
        if (!types.empty() && !is_special.back()) refuse_unless(types[layer], {R"("full_attention")"});
    }
    return is_special;
}

std::vector<std::size_t> read_windows(const Json& config, std::size_t layers,
                                      const std::function<bool(std::size_t)>& slides_by_default) {
    const Json window = config["sliding_window"];
    const auto by_default = [&](std::size_t layer) { return window.present() && slides_by_default(layer); };
    std::vector<std::size_t> windows;
    for (const bool slides : read_layer_types(config, layers, "sliding_attention", by_default))
        windows.push_back(slides ? window.dimension() : 0);
    return windows;
}

}  // namespace vinostream
