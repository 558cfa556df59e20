#include "text/tool_schema.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace vinostream {
namespace {

using SchemaNode = nlohmann::ordered_json;

class Flattener {
public:
    explicit Flattener(const SchemaNode& root) : root_(root) {}

    SchemaNode flatten(const SchemaNode& node) {
        if (!node.is_object()) return SchemaNode::object();
        SchemaNode flat = SchemaNode::object();
        for (const auto& [keyword, value] : node.items()) {
            if (keyword == "properties" && value.is_object()) {
                flat[keyword] = SchemaNode::object();
                for (const auto& [name, child] : value.items()) flat[keyword][name] = flatten(child);
            } else if (keyword == "items") {
                flat[keyword] = flatten(value);
            } else if (!is_any_of(keyword, {"$ref", "$defs", "definitions", "allOf", "anyOf", "oneOf"})) {
                flat[keyword] = value;
            }
        }
        if (flat.contains("const") && !flat.contains("enum")) flat["enum"] = SchemaNode::array({flat["const"]});
        if (node.contains("$ref")) add(flat, definition(node["$ref"]));
        for (const SchemaNode& part : node.value("allOf", SchemaNode::array())) add(flat, flatten(part));
        for (const char* keyword : {"anyOf", "oneOf"})
            if (node.contains(keyword)) add(flat, either(node[keyword]));
        if (flat.contains("type") && flat["type"].is_array()) {
            SchemaNode choices = SchemaNode::array();
            for (const SchemaNode& type : flat["type"]) choices.push_back({{"type", type}});
            flat.erase("type");
            add(flat, either(choices));
        }
        return flat;
    }

private:
    static bool is_any_of(const std::string& keyword, std::initializer_list<std::string_view> keywords) {
        return std::ranges::find(keywords, keyword) != keywords.end();
    }

    /// What `flat` lacks.
    static void add(SchemaNode& flat, const SchemaNode& more) {
        for (const auto& [keyword, value] : more.items()) {
            if (!flat.contains(keyword))
                flat[keyword] = value;
            else if (keyword == "properties" && flat[keyword].is_object() && value.is_object())
                for (const auto& [name, child] : value.items())
                    if (!flat[keyword].contains(name)) flat[keyword][name] = child;
        }
    }

    SchemaNode either(const SchemaNode& choices) {
        SchemaNode flat = SchemaNode::object();
        for (const SchemaNode& each : choices) {
            SchemaNode choice = flatten(each);
            const SchemaNode type = choice.value("type", SchemaNode());
            if (type == "null") {
                flat["nullable"] = true;
            } else if (type == flat.value("type", type)) {
                if (choices.size() > 1 && type.is_null()) choice.erase("required");
                if (flat.contains("enum") && flat["enum"].is_array())
                    for (const SchemaNode& value : choice.value("enum", SchemaNode::array()))
                        flat["enum"].push_back(value);
                add(flat, choice);
            }
        }
        return flat;
    }

    /// One that holds itself is shown once. The budget keeps definitions that share others from multiplying.
    SchemaNode definition(const SchemaNode& reference) {
        const SchemaNode* target = nullptr;
        try {
            target = &root_.at(SchemaNode::json_pointer(reference.get<std::string>().substr(1)));
        } catch (const std::exception&) {
            return SchemaNode::object();
        }
        const std::size_t size = budget_ > 0 ? target->dump().size() : 1;
        if (size > budget_ || open_.size() > kDeepest || std::ranges::count(open_, target) > 0) {
            if (size > budget_) budget_ = 0;
            return {{"type", target->is_object() ? target->value("type", SchemaNode("object")) : "object"}};
        }
        budget_ -= size;
        open_.push_back(target);
        SchemaNode flat = flatten(*target);
        open_.pop_back();
        return flat;
    }

    static constexpr std::size_t kDeepest = 8;

    const SchemaNode& root_;
    std::vector<const SchemaNode*> open_;
    std::size_t budget_ = 4 * root_.dump().size();
};

}  // namespace

std::string flatten_schema(const std::string& parameters) {
    const SchemaNode root = SchemaNode::parse(parameters, nullptr, /*allow_exceptions=*/false);
    return root.is_object() ? Flattener(root).flatten(root).dump() : parameters;
}

}  // namespace vinostream
