#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>

namespace vinostream {

/// How a model is loaded and run.
struct ModelOptions {
    std::string device = "CPU";
    /// "int8", "int4", or "f32", the reference precision.
    std::string weights = "int8";
    /// "auto" for the fastest on this CPU, or "openvino" for stock ops wherever one exists.
    std::string kernels = "auto";
    /// By default, the cores that this process may use.
    std::optional<std::size_t> threads;
    /// The folder of a LoRA as PEFT saves it, which is merged into the weights.
    std::optional<std::filesystem::path> adapter = {};
};

/// What runs, by name: "model_type", "weights", "kernels", "instruction_set", "threads" and more.
using Description = std::map<std::string, std::variant<std::string, std::size_t, double>>;

}  // namespace vinostream
