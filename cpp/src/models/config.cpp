#include "models/config.hpp"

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

std::shared_ptr<Rotary> read_rotary(const Json& config, std::size_t head_dim) {
    const Json rope = config["rope_parameters"].present() ? config["rope_parameters"] : config["rope_scaling"];
    const Json type = rope["rope_type"].present() ? rope["rope_type"] : rope["type"];
    if (type.value_or<std::string>("default") != "default") type.fail("is " + type.dump() + ", which is not supported");
    const Json theta = rope["rope_theta"].present() ? rope["rope_theta"] : config["rope_theta"];
    if (!(theta.value_or(1e4f) > 0)) theta.fail("must be positive");
    return std::make_shared<Rotary>(Rotary::frequencies(theta.value_or(1e4f), head_dim));
}

}  // namespace vinostream
