#include "graph/exported.hpp"

#include <algorithm>
#include <map>
#include <openvino/op/constant.hpp>
#include <sstream>

#include "graph/runtime.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

std::map<ov::element::Type, std::size_t> parameters_by_type(const ov::Model& graph) {
    std::map<ov::element::Type, std::size_t> counts;
    for (const auto& node : graph.get_ops())
        if (ov::is_type<ov::op::v0::Constant>(node))
            counts[node->get_element_type()] += ov::shape_size(node->get_shape());
    return counts;
}

}  // namespace

std::shared_ptr<ov::Model> read_exported_graph(const std::filesystem::path& xml) {
    const auto weights = std::filesystem::path(xml).replace_extension(".bin");
    std::error_code ignored;
    for (const auto& file : {xml, weights})
        if (!is_regular_file(file, ignored)) throw ModelError(file, "the file is missing");
    ov::Core& core = runtime();
    try {
        return core.read_model(xml, weights);
    } catch (const std::exception& error) {
        throw ModelError(xml, "it or " + weights.filename().string() + " is damaged or cut short: " + cause_of(error));
    }
}

std::string stored_precision(const ov::Model& graph) {
    const auto counts = parameters_by_type(graph);
    if (counts.empty()) return "none";
    const ov::element::Type type =
        std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; })->first;
    return type.is_integral() ? "int" + std::to_string(type.bitwidth()) : type.get_type_name();
}

std::size_t count_parameters(const ov::Model& graph) {
    std::size_t total = 0;
    for (const auto& [type, count] : parameters_by_type(graph)) total += count;
    return total;
}

std::string cause_of(const std::exception& error) {
    std::istringstream lines(error.what());
    std::string cause;
    for (std::string line; std::getline(lines, line);)
        if (!line.empty() && !line.starts_with("Exception from ") && !line.starts_with("Check '"))
            cause += (cause.empty() ? "" : " ") + line;
    return utf8::repair(cause.empty() ? error.what() : cause);
}

}  // namespace vinostream
