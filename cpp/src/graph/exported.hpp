#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace ov {
class Model;
}

namespace vinostream {

/// Reads a graph that `optimum-cli export openvino` wrote, and maps its weights. Any failure is a `ModelError`.
std::shared_ptr<ov::Model> read_exported_graph(const std::filesystem::path& xml);

/// The type that most of a graph's weights are stored in, by our names where we have one: "int4", "int8", "f16".
std::string stored_precision(const ov::Model& graph);
std::size_t count_parameters(const ov::Model& graph);

/// OpenVINO's message without the places in its own source that the error passed through.
std::string cause_of(const std::exception& error);

}  // namespace vinostream
