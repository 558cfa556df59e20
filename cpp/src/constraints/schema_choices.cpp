#include "constraints/schema_choices.hpp"

#include <algorithm>

#include "vinostream/wait.hpp"

namespace vinostream {
namespace {

using Node = Schema::Node;
using Nodes = SchemaChoices::Nodes;

constexpr std::size_t kMostChoices = 2048;

struct TypeKeywords {
    std::vector<const char*> kept, unenforceable;
};

const TypeKeywords& keywords_of(const std::string& type) {
    static const std::map<std::string, TypeKeywords> by_type{
        {"string", {{"minLength", "maxLength", "format", "pattern"}, {}}},
        {"number", {{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}, {}}},
        {"boolean", {}},
        {"null", {}},
        {"array", {{"prefixItems", "items", "minItems", "maxItems"}, {"uniqueItems", "contains", "unevaluatedItems"}}},
        {"object",
         {{"properties", "required", "additionalProperties", "patternProperties", "propertyNames", "minProperties",
           "maxProperties"},
          {"dependentRequired", "dependentSchemas", "dependencies", "unevaluatedProperties"}}}};
    return by_type.at(type == "integer" ? "number" : type);
}

bool has_type(const Node& value, const std::string& type) {
    return type == "integer" ? value.is_number_integer() : type == value.type_name();
}

bool holds(const Node& list, const Node& value) {
    return std::find(list.begin(), list.end(), value) != list.end();
}

/// That of the values which have both types, or null.
Node common_type(const Node& first, const Node& second) {
    const auto is_numeric = [](const Node& choice) {
        return choice["type"] == "number" || choice["type"] == "integer";
    };
    if (first["type"] == second["type"]) return first["type"];
    return is_numeric(first) && is_numeric(second) ? Node("integer") : Node();
}

bool has_no_value(const Node& choice) {
    return choice.contains("enum") && choice["enum"].empty();
}

/// The choice of one type, by a node's own keywords.
Node own_choice(const Node& node, const std::string& type) {
    Node choice{{"type", type}};
    if (node.contains("const") || node.contains("enum")) {
        choice["enum"] = Node::array();
        for (const Node& value : node.contains("const") ? Node::array({node["const"]}) : node["enum"])
            if (has_type(value, type)) choice["enum"].push_back(value);
    }
    for (const char* keyword : keywords_of(type).kept)
        if (node.contains(keyword)) choice[keyword] = node[keyword];
    if (choice.contains("items") && choice["items"].is_array()) {
        choice["prefixItems"] = node["items"];
        choice["items"] = node.value("additionalItems", Node(true));
    }
    return choice;
}

Node item(const Node& array, std::size_t index) {
    const auto listed = array.find("prefixItems");
    return listed != array.end() && index < listed->size() ? (*listed)[index] : array.value("items", Node(true));
}

}  // namespace

Node SchemaChoices::property(const Node& object, const std::string& key) {
    const auto listed = object.find("properties");
    if (listed != object.end() && listed->contains(key)) return (*listed)[key];
    return object.contains("patternProperties") ? Node(true) : object.value("additionalProperties", Node(true));
}

Node SchemaChoices::both(const Node& first, const Node& second) {
    // Flat and without repeats, so that intersections of recursive schemas come to an end.
    Node parts = Node::array();
    for (const Node* node : {&first, &second})
        for (const Node& part : node->size() == 1 && node->contains("allOf") ? (*node)["allOf"] : Node::array({*node}))
            if (part != true && !holds(parts, part)) parts.push_back(part);
    if (holds(parts, false)) return false;
    return parts.empty() ? Node(true) : parts.size() == 1 ? parts[0] : Node{{"allOf", parts}};
}

Nodes SchemaChoices::of(const Node& node) {
    Interruptible::check();
    if (!node.is_object()) return node == false ? Nodes() : of(Node::object());
    if (node.contains("not") && (node["not"] == true || node["not"] == Node::object())) return {};
    for (const char* keyword : {"not", "if", "$dynamicRef", "$recursiveRef"})
        if (node.contains(keyword)) loosen_(keyword);

    Nodes choices;
    for (const Node& type : node.value("type", Node{"string", "number", "boolean", "null", "array", "object"})) {
        if (Node choice = own_choice(node, type); !has_no_value(choice)) choices.push_back(std::move(choice));
        for (const char* keyword : keywords_of(type).unenforceable)
            if (node.contains(keyword)) loosen_(keyword);
    }
    if (node.contains("$ref")) choices = intersect(choices, of_reference(node));
    for (const Node& part : node.value("allOf", Node::array())) choices = intersect(choices, of(part));
    if (node.contains("anyOf")) choices = intersect(choices, of_union(node["anyOf"], false));
    if (node.contains("oneOf")) choices = intersect(choices, of_union(node["oneOf"], true));
    return choices;
}

Nodes SchemaChoices::of_reference(const Node& node) {
    const Node* target = schema_.target_of(node);
    if (!target) {
        loosen_("$ref");
        return of(true);
    }
    // A union that is one of its own choices gains nothing by that, so it has none while it is being worked out.
    const auto [known, is_new] = definitions_.try_emplace(target);
    if (is_new) known->second = of(*target);
    return known->second;
}

Nodes SchemaChoices::of_union(const Node& parts, bool is_exclusive) {
    bool must_check = is_exclusive && !schema_.is_strict;  // llguidance has checked a strict one
    Nodes any;
    for (const Node& part : parts) {
        const Nodes choices = of(part);
        for (const Node& choice : choices) {
            if (!must_check || std::ranges::all_of(any, [&](const Node& other) { return are_disjoint(choice, other); }))
                continue;
            loosen_("oneOf");
            must_check = false;
        }
        any.insert(any.end(), choices.begin(), choices.end());
        if (any.size() > kMostChoices)
            schema_.fail("", "a union has more choices than the limit of " + std::to_string(kMostChoices));
    }
    return any;
}

/// As far as types, values and a property that tags the objects tell.
bool SchemaChoices::are_disjoint(const Node& first, const Node& second) {
    const auto differ = [](const Node& left, const Node& right) {
        if (common_type(left, right).is_null()) return true;
        return left.contains("enum") && right.contains("enum") &&
               std::ranges::none_of(left["enum"], [&](const Node& value) { return holds(right["enum"], value); });
    };
    if (differ(first, second)) return true;
    return std::ranges::any_of(first.value("required", Node::array()), [&](const Node& key) {
        if (!holds(second.value("required", Node::array()), key)) return false;
        const Nodes left = of(property(first, key)), right = of(property(second, key));
        return !left.empty() && !right.empty() && std::ranges::all_of(left, [&](const Node& tag) {
            return std::ranges::all_of(right, [&](const Node& other) { return differ(tag, other); });
        });
    });
}

Nodes SchemaChoices::intersect(const Nodes& left, const Nodes& right) const {
    Nodes choices;
    for (const Node& first : left) {
        for (const Node& second : right) {
            if (common_type(first, second).is_null()) continue;
            Interruptible::check();
            Node merged = merge(first, second);
            if (!has_no_value(merged) && std::find(choices.begin(), choices.end(), merged) == choices.end())
                choices.push_back(std::move(merged));
        }
    }
    return choices;
}

Node SchemaChoices::merge(const Node& first, const Node& second) const {
    if (first.size() == 1 && first["type"] == second["type"]) return second;
    Node merged = first;
    for (const auto& [keyword, value] : second.items()) {
        if (!merged.contains(keyword)) merged[keyword] = value;
        Node& own = merged[keyword];
        if (own == value || keyword == "type" || keyword == "properties" || keyword == "prefixItems") continue;
        if (keyword.starts_with("min") || keyword == "exclusiveMinimum") {
            own = std::max(own, value);
        } else if (keyword.starts_with("max") || keyword == "exclusiveMaximum") {
            own = std::min(own, value);
        } else if (keyword == "required") {
            for (const Node& key : value)
                if (!holds(own, key)) own.push_back(key);
        } else if (keyword == "items" || keyword == "additionalProperties" || keyword == "propertyNames") {
            own = both(own, value);
        } else if (keyword != "enum") {
            loosen_(keyword);
        }
    }
    merged["type"] = common_type(first, second);
    if (merged.contains("enum"))
        std::erase_if(merged["enum"].get_ref<Node::array_t&>(), [&](const Node& value) {
            return !has_type(value, merged["type"]) || (second.contains("enum") && !holds(second["enum"], value));
        });
    for (const Node* part : {&first, &second}) {
        const Node properties = part->value("properties", Node::object());
        for (const auto& [key, child] : properties.items())
            merged["properties"][key] = both(property(first, key), property(second, key));
        for (std::size_t i = 0; i < part->value("prefixItems", Node::array()).size(); ++i)
            merged["prefixItems"][i] = both(item(first, i), item(second, i));
    }
    return merged;
}

}  // namespace vinostream
