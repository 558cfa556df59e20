#include "constraints/argument_grammar.hpp"

#include <algorithm>
#include <set>

#include "constraints/lark.hpp"
#include "text/markup.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kMostChoices = 256, kDeepestValue = 64, kLongestRules = std::size_t{4} << 20;

std::string joined(const std::vector<std::string>& parts, const std::string& separator = " | ") {
    std::string text;
    for (const std::string& part : parts) text += (&part == parts.data() ? "" : separator) + part;
    return text;
}

bool has_type(const Schema::Node& value, const std::string& type) {
    return type == "integer" ? value.is_number_integer() : type == value.type_name();
}

std::optional<std::string> pattern_of_format(const std::string& format) {
    const std::string leap_year = R"((\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00))";
    const std::string date =
        R"((\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|)" + leap_year +
        "-02-29)";
    const std::string time = R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
    const std::string label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?", host = label + "(\\." + label + ")*";
    const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))",
                      url_part = R"(([-a-zA-Z0-9._~:/?@!$&'()*+,;=]|%[0-9a-fA-F]{2})*)";
    const std::map<std::string, std::string> patterns{
        {"date", date},
        {"time", time},
        {"date-time", date + "T" + time},
        {"duration", R"(P(\d+W|\d+D|(\d+D)?T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)))"},
        {"hostname", host},
        {"email", R"([-a-zA-Z0-9_+]+(\.[-a-zA-Z0-9_+]+)*@)" + label + "\\." + host},
        {"ipv4", octet + "(\\." + octet + "){3}"},
        {"uri", "[a-z][-a-z0-9+.]*:" + url_part + "(#" + url_part + ")?"},
        {"uuid", "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"}};
    return patterns.contains(format) ? std::optional(patterns.at(format)) : std::nullopt;
}

}  // namespace

std::string ArgumentGrammar::add(const std::string& tool, const Schema& schema) {
    tool_ = tool;
    schema_ = &schema;
    gemma_rules_.clear();
    if (format_.style == ArgumentStyle::json) return define(schema.json_rule(schema.root()));
    std::vector<std::string> choices;
    for (const Node& object : simple_choices(schema.root())) choices.push_back(members(object, true));
    return define(joined(choices));
}

/// A name in capitals makes a terminal.
std::string ArgumentGrammar::define(const std::string& body, std::string name) {
    if (name.size() < 2) name = (name.empty() ? "a" : name) + std::to_string(count_++);
    rules += name + ": " + (body.empty() ? R"("")" : body) + "\n";
    if (rules.size() > kLongestRules) schema_->fail("", "the grammar of the tools is too large");
    return name;
}

void ArgumentGrammar::refuse(const std::string& what) const {
    schema_->fail(parameter_.empty() ? "" : "/properties/" + parameter_,
                  "this model's format of calls cannot be held to " + what);
}

/// The node as a union of schemas that each have one type, and no reference or union of their own.
ArgumentGrammar::Nodes ArgumentGrammar::simple_choices(const Node& node, std::size_t depth) const {
    if (depth > kDeepestValue) refuse("references so deep");
    if (node == false) return {};
    Node own = node.is_object() ? node : Node::object();
    for (const char* keyword :
         {"$ref", "allOf", "anyOf", "oneOf", "$defs", "definitions", "title", "description", "default", "examples"})
        own.erase(keyword);
    if (own.contains("const")) own["enum"] = Node::array({Node(own["const"])});

    Nodes choices;
    for (const Node& type :
         own.value("type", Node{"string", "number", "integer", "boolean", "null", "array", "object"})) {
        Node choice = own;
        choice["type"] = type;
        if (own.contains("enum")) {
            choice["enum"].clear();
            for (const Node& value : own["enum"])
                if (has_type(value, type)) choice["enum"].push_back(value);
        }
        if (!own.contains("enum") || !choice["enum"].empty()) choices.push_back(std::move(choice));
    }
    if (!node.is_object()) return choices;
    if (node.contains("$ref")) choices = intersect(choices, simple_choices(schema_->target_of(node), depth + 1));
    for (const Node& part : node.value("allOf", Node::array()))
        choices = intersect(choices, simple_choices(part, depth + 1));
    for (const char* keyword : {"anyOf", "oneOf"}) {
        if (!node.contains(keyword)) continue;
        Nodes any;
        for (const Node& part : node[keyword])
            std::ranges::move(simple_choices(part, depth + 1), std::back_inserter(any));
        choices = intersect(choices, any);
    }
    return choices;
}

ArgumentGrammar::Nodes ArgumentGrammar::intersect(const Nodes& left, const Nodes& right) const {
    Nodes both;
    for (const Node& first : left) {
        for (const Node& second : right) {
            if (first["type"] != second["type"]) continue;
            Node& merged = both.emplace_back(first);
            for (const auto& [keyword, value] : second.items()) {
                if (merged.value(keyword, value) != value) refuse("two schemas at once that both have " + keyword);
                merged[keyword] = value;
            }
            if (both.size() > kMostChoices) refuse("a union of so many schemas");
        }
    }
    return both;
}

/// The members of an object, without anything around them.
std::string ArgumentGrammar::members(const Node& object, bool is_top) {
    for (const char* keyword : {"patternProperties", "minProperties", "maxProperties", "enum"})
        if (object.contains(keyword)) refuse(keyword);
    const Node properties = object.value("properties", Node::object()),
               others = object.value("additionalProperties", Node(true));
    const auto required = object.value("required", std::set<std::string>());
    const std::string comma = format_.style == ArgumentStyle::xml     ? " "
                              : format_.style == ArgumentStyle::gemma ? R"( "," )"
                                                                      : R"( ", " )";
    if (properties.empty() && required.empty() && others != false && !is_top) {
        const std::string any = define("/[a-zA-Z0-9_][a-zA-Z0-9_ .-]*:/ " + gemma_value(others));
        return "(" + any + " (" + comma + any + ")*)?";
    }

    std::vector<std::string> keys;
    for (const auto& [key, node] : properties.items()) keys.push_back(key);
    for (const std::string& key : required)
        if (!properties.contains(key)) keys.push_back(key);
    if (format_.style == ArgumentStyle::gemma) std::ranges::sort(keys);  // as its template shows them

    // `some` matches those of the members so far that are given, if any is.
    std::string some;
    bool may_be_empty = true;
    for (const std::string& key : keys) {
        if (is_top) parameter_ = key;
        const Node& node = properties.contains(key) ? properties[key] : others;
        if (node == false) continue;
        const std::string next = define(member(key, node));
        std::vector<std::string> ways;
        if (!some.empty()) ways.push_back(some + comma + next);
        if (!some.empty() && !required.contains(key)) ways.push_back(some);
        if (may_be_empty) ways.push_back(next);
        some = define(joined(ways));
        may_be_empty &= !required.contains(key);
    }
    if (is_top) parameter_.clear();
    return some.empty() ? R"("")" : may_be_empty ? some + "?" : some;
}

std::string ArgumentGrammar::member(const std::string& key, const Node& node) {
    if (key.empty() || key.find_first_of(":=<>,()[]{}\"\n") != key.npos)
        refuse("a property with the name " + markup::json_string(key));
    if (format_.style == ArgumentStyle::gemma) return lark_literal(key + ":") + gemma_value(node);
    if (format_.style == ArgumentStyle::keywords) return lark_literal(key + "=") + python_value(node);

    // Without quotes, a string could not be told from a value of another type. So a union of both is written as JSON.
    const Nodes choices = simple_choices(node);
    const std::string end(kParameterEnd);
    const auto strings = std::ranges::count_if(choices, [](const Node& choice) { return choice["type"] == "string"; });
    const auto nulls = std::ranges::count_if(choices, [](const Node& choice) { return choice["type"] == "null"; });
    std::string value;
    if (strings > 0 && std::cmp_equal(strings + nulls, choices.size())) {
        std::vector<std::string> ways;
        for (const Node& choice : choices)
            ways.push_back(choice["type"] == "string" ? bare_string(choice, end)
                                                      : R"(("None" | "null"))" + lark_literal(end));
        value = define(joined(ways), "A");
        if (bare_strings.emplace(std::pair(tool_, key), nulls > 0).first->second != (nulls > 0))
            refuse("a property with two types");
    } else {
        if (bare_strings.contains({tool_, key})) refuse("a property with two types");
        value = python_value(node) + lark_literal(end);
    }
    return lark_literal(std::string(kParameterStart) + key + ">\n") + value + R"( "\n")";
}

/// JSON, or Python's word for one of its three.
std::string ArgumentGrammar::python_value(const Node& node) {
    std::string body = define(schema_->json_rule(node));
    for (const Node& choice : simple_choices(node)) {
        if (choice["type"] == "null") body += R"( | "None")";
        if (choice["type"] == "boolean")
            for (const Node& value : choice.value("enum", Node{true, false}))
                body += value == true ? R"( | "True")" : R"( | "False")";
    }
    return define(body);
}

/// The body of a terminal for a string with no escapes. If it ends in text, the terminal includes that.
std::string ArgumentGrammar::bare_string(const Node& node, const std::string& closer) {
    const std::string any = "/(?s:.*)/";
    std::vector<std::string> conditions{
        "/(?s:.{" + std::to_string(node.value("minLength", std::size_t{0})) + "," +
        (node.contains("maxLength") ? std::to_string(node["maxLength"].get<std::size_t>()) : "") + "})/"};
    if (node.contains("enum")) {
        std::vector<std::string> values;
        for (const Node& value : node["enum"]) values.push_back(markup::json_string(value.get<std::string>()));
        conditions.push_back("(" + joined(values) + ")");
    }
    if (node.contains("pattern")) {
        // A schema's pattern may match anywhere in the string, unless it is anchored.
        const std::string pattern = node["pattern"];
        const bool is_free = pattern.find('^') == pattern.npos && pattern.find('$') == pattern.npos;
        const bool has_branches = pattern.find('|') != pattern.npos && !is_free;
        conditions.push_back("(" + (pattern.starts_with('^') || has_branches ? "" : any + " ") + lark_regex(pattern) +
                             (pattern.ends_with('$') || has_branches ? "" : " " + any) + ")");
    }
    if (node.contains("format")) {
        const std::optional<std::string> pattern = pattern_of_format(node["format"]);
        if (!pattern) refuse("the format " + node["format"].dump());
        conditions.push_back(lark_regex(*pattern));
    }
    if (closer[0] == markup::kTokenStart) return joined(conditions, " & ");
    conditions.push_back("~(" + any + lark_literal(closer) + any + ")");
    return "(" + joined(conditions, " & ") + ")" + lark_literal(closer);
}

std::string ArgumentGrammar::gemma_value(const Node& node) {
    const auto [known, is_new] = gemma_rules_.emplace(node.dump(), "a" + std::to_string(count_++));
    if (!is_new) return known->second;
    if (++depth_ > kDeepestValue) refuse("values so deep");
    const std::string quote = lark_literal(format_.quote);
    std::vector<std::string> ways, strings;
    for (const Node& choice : simple_choices(node)) {
        if (choice["type"] == "string") {
            strings.push_back("(" + bare_string(choice, format_.quote) + ")");
        } else if (choice["type"] != "array" && choice["type"] != "object") {
            ways.push_back(define(schema_->json_rule(choice)));
        } else if (choice.contains("enum")) {
            for (const Node& value : choice["enum"]) ways.push_back(gemma_constant(value));
        } else {
            ways.push_back(choice["type"] == "array" ? gemma_array(choice)
                                                     : R"("{" )" + members(choice, false) + R"( "}")");
        }
    }
    if (!strings.empty())
        ways.push_back(quote + define(joined(strings), "A") + (format_.quote[0] == markup::kTokenStart ? quote : ""));
    if (ways.empty()) refuse("a schema that no value matches");
    --depth_;
    return define(joined(ways), known->second);
}

std::string ArgumentGrammar::gemma_constant(const Node& value) {
    std::vector<std::string> parts;
    for (const auto& [key, child] : value.items())
        parts.push_back(value.is_array() ? gemma_value({{"const", child}}) : member(key, {{"const", child}}));
    return (value.is_array() ? R"("[" )" : R"("{" )") + joined(parts, R"( "," )") +
           (value.is_array() ? R"( "]")" : R"( "}")");
}

std::string ArgumentGrammar::gemma_array(const Node& node) {
    Node first = node.value("prefixItems", Node::array()), others = node.value("items", Node(true));
    if (others.is_array()) first = std::exchange(others, node.value("additionalItems", Node(true)));
    const std::size_t fewest = node.value("minItems", std::size_t{0});
    const std::size_t most = std::min(node.value("maxItems", SIZE_MAX), others == false ? first.size() : SIZE_MAX);
    if (first.empty()) first.push_back(others);

    // From the back: what may follow the first `count` items.
    std::size_t count = std::min(first.size(), most);
    std::string rest;
    if (count < most)
        rest = R"(("," )" + gemma_value(others) + "){" + std::to_string(std::max(fewest, count) - count) + "," +
               (most == SIZE_MAX ? "" : std::to_string(most - count)) + "}";
    while (count-- > 0)
        rest =
            define((count > 0 ? R"("," )" : "") + gemma_value(first[count]) + " " + rest) + (count < fewest ? "" : "?");
    return R"("[" )" + rest + R"( "]")";
}

}  // namespace vinostream
