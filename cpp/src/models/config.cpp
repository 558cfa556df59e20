#include "models/config.hpp"

#include <cmath>

namespace vinostream {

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
    if (field.present() && field.dump() != "false") field.fail("is " + field.dump() + ", which is not supported");
}

std::vector<std::size_t> read_windows(const Json& config, std::size_t layers,
                                      const std::function<bool(std::size_t)>& slides_by_default) {
    const std::vector<Json> types = config["layer_types"].elements();
    if (config["layer_types"].present() && types.size() != layers)
        config["layer_types"].fail("must have an entry for each of the " + std::to_string(layers) + " layers");
    const auto slides = [&](std::size_t layer) {
        if (types.empty()) return config["sliding_window"].present() && slides_by_default(layer);
        const auto type = types[layer].as<std::string>();
        if (type != "sliding_attention" && type != "full_attention") refuse_if_set(types[layer]);
        return type == "sliding_attention";
    };
    std::vector<std::size_t> windows;
    for (std::size_t layer = 0; layer < layers; ++layer)
        windows.push_back(slides(layer) ? config["sliding_window"].dimension() : 0);
    return windows;
}

}  // namespace vinostream
