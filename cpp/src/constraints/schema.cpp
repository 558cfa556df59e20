#include "constraints/schema.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

#include "constraints/lark.hpp"
#include "text/markup.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

using Node = Schema::Node;

constexpr std::size_t kDeepest = 64, kMostReferences = 500, kMostOptional = 1000, kMostCombinations = 128;

/// On the text, since parsing copies objects as they grow, and copying recurses.
std::size_t depth_of(std::string_view json) {
    std::size_t depth = 0, deepest = 0;
    bool in_string = false;
    for (std::size_t i = 0; i < json.size(); ++i) {
        if (json[i] == '"') in_string = !in_string;
        if (in_string && json[i] == '\\') ++i;
        if (in_string) continue;
        if (json[i] == '[' || json[i] == '{') deepest = std::max(deepest, ++depth);
        if ((json[i] == ']' || json[i] == '}') && depth > 0) --depth;
    }
    return deepest;
}

/// Calls `visit(subschema, the rest of its pointer)`.
template <class AnyNode, class Visit>
void for_each_subschema(AnyNode& node, Visit visit) {
    static const std::set<std::string> lists{
        "properties", "patternProperties", "$defs", "definitions", "anyOf", "oneOf", "allOf", "prefixItems"};
    if (!node.is_object()) return;
    for (auto& [keyword, value] : node.items()) {
        if (value.is_structured() && (lists.contains(keyword) || (keyword == "items" && value.is_array()))) {
            for (auto& [key, child] : value.items()) visit(child, (Node::json_pointer() / keyword / key).to_string());
        } else if (keyword == "items" || keyword == "additionalProperties" || keyword == "additionalItems") {
            visit(value, "/" + keyword);
        }
    }
}

std::size_t count_keywords(const Node& node, std::initializer_list<const char*> keywords) {
    return std::ranges::count_if(keywords, [&](const char* keyword) { return node.contains(keyword); });
}

/// Null if the reference is no pointer into this schema, or leads nowhere.
const Node* look_up(const Node& root, const std::string& reference) {
    if (!reference.starts_with('#')) return nullptr;
    std::string pointer;
    for (std::size_t i = 1; i < reference.size(); ++i) {
        unsigned char byte = reference[i];
        if (byte == '%' && i + 2 < reference.size()) {
            std::from_chars(&reference[i + 1], &reference[i + 3], byte, 16);
            i += 2;
        }
        pointer += static_cast<char>(byte);
    }
    try {
        return &root.at(Node::json_pointer(pointer));
    } catch (const Node::exception&) {
        return nullptr;
    }
}

bool is_among(const std::string& word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

/// Whether a keyword's value is of the kind that JSON Schema gives it.
bool is_well_formed(const std::string& keyword, const Node& value) {
    if (is_among(keyword, {"properties", "patternProperties", "$defs", "definitions"})) return value.is_object();
    if (is_among(keyword, {"anyOf", "oneOf", "allOf"})) return value.is_array() && !value.empty();
    if (is_among(keyword, {"enum", "prefixItems"})) return value.is_array();
    if (is_among(keyword, {"$ref", "pattern", "format"})) return value.is_string();
    if (is_among(keyword, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}))
        return value.is_number();
    if (is_among(keyword, {"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"}))
        return value.is_number() && value >= 0 && value < 1e18;
    if (is_among(keyword, {"items", "additionalItems", "additionalProperties", "propertyNames"}))
        return value.is_object() || value.is_boolean() || (keyword == "items" && value.is_array());
    return keyword != "required" || (value.is_array() && std::ranges::all_of(value, &Node::is_string));
}

/// Any other format is an annotation, says the standard.
bool is_standard_format(const std::string& format) {
    return is_among(format, {"date-time", "date", "time", "duration", "email", "idn-email", "hostname", "idn-hostname",
                             "ipv4", "ipv6", "uri", "uri-reference", "iri", "iri-reference", "uuid", "uri-template",
                             "json-pointer", "relative-json-pointer", "regex"});
}

/// What generators of schemas write, in today's spelling and without what asks for nothing.
void tidy(Node& node) {
    for (const auto& [bound, exclusive] : {std::pair("minimum", "exclusiveMinimum"), {"maximum", "exclusiveMaximum"}}) {
        if (!node.contains(exclusive) || !node[exclusive].is_boolean()) continue;
        if (node[exclusive] == true && node.contains(bound))
            node[exclusive] = Node(node[bound]);
        else
            node.erase(exclusive);
    }
    if (node.value("uniqueItems", Node()) == false) node.erase("uniqueItems");
    if (node.value("propertyNames", Node()) == Node{{"type", "string"}}) node.erase("propertyNames");
}

/// Every such value fits the open schema too. Left open, a small model invents keys, and the closing brace is not
/// forced.
void close_objects(Node& node, bool even_if_empty) {
    for_each_subschema(node, [](Node& child, const std::string&) { close_objects(child, false); });
    const auto properties = node.find("properties");
    if (properties == node.end() || (properties->empty() && !even_if_empty) ||
        count_keywords(node, {"additionalProperties", "patternProperties", "minProperties", "const", "enum"}) > 0)
        return;
    const auto is_listed = [&](const Node& key) {
        return key.is_string() && properties->contains(key.get<std::string>());
    };
    if (std::ranges::all_of(node.value("required", Node::array()), is_listed)) node["additionalProperties"] = false;
}

/// Says whether there were any.
bool move_references(Node& node, const std::string& new_root) {
    bool has_moved = false;
    if (const auto reference = node.find("$ref"); reference != node.end() && reference->is_string()) {
        const std::string old = *reference;
        if (old == "#" || old.starts_with("#/")) *reference = new_root + old.substr(1);
        has_moved = true;
    }
    for_each_subschema(node, [&](Node& child, const std::string&) { has_moved |= move_references(child, new_root); });
    return has_moved;
}

/// Whether it has a value that ends, given the references that are known to.
bool is_finite(const Node& node, const std::set<std::string>& endless) {
    if (!node.is_object()) return true;
    const auto finite = [&](const Node& child) { return is_finite(child, endless); };
    const auto field = [&](const char* keyword) -> const Node& {
        static const Node absent;
        return node.contains(keyword) ? node[keyword] : absent;
    };
    if (field("$ref").is_string() && endless.contains(field("$ref"))) return false;
    if (!std::ranges::all_of(field("allOf"), finite)) return false;
    for (const char* keyword : {"anyOf", "oneOf"})
        if (!field(keyword).empty() && std::ranges::none_of(field(keyword), finite)) return false;
    if (field("type") == "object")
        for (const Node& key : field("required"))
            if (key.is_string() && field("properties").contains(key) &&
                !finite(field("properties")[key.get<std::string>()]))
                return false;
    if (field("type") != "array" || !field("minItems").is_number() || field("minItems") < 1) return true;
    const Node& first = field("prefixItems");
    return finite(first.is_array() && !first.empty() ? first[0] : field("items"));
}

}  // namespace

Schema::Schema(std::string_view text, std::string name, Use use, Trial trial)
    : is_strict(use != Use::tool), trial(std::move(trial)), name_(std::move(name)) {
    const bool is_parameters = use != Use::answer;
    if (text.size() > kLongestSchema)
        fail("",
             "it has " + std::to_string(text.size()) + " bytes, and the limit is " + std::to_string(kLongestSchema));
    if (depth_of(text) > kDeepest) fail("", "it is nested deeper than the limit of " + std::to_string(kDeepest));
    try {
        root_ = is_parameters && text.empty() ? Node::object() : Node::parse(text);
    } catch (const Node::exception& error) {
        const std::string_view message = error.what();
        fail("", "it is not JSON: " + utf8::repair(message.substr(message.find("] ") + 2, 200)));
    }
    if (root_ == true) root_ = Node::object();
    if (!root_.is_object()) fail("", root_ == false ? "no value can match it" : "a schema must be a JSON object");
    if (is_parameters) {
        if (root_.value("type", Node("object")) != "object")
            fail("/type", R"(parameters must be of the type "object")");
        if (count_keywords(root_, {"properties", "$ref", "anyOf", "oneOf", "allOf"}) == 0)
            root_["properties"] = Node::object();
        root_["type"] = "object";
    }
    root_.erase("$id");
    check(root_, "");
    require_finite();
    std::map<const Node*, double> counts;
    require_few_combinations(root_, "", counts);
    // Closed, the choices of a "oneOf" might seem to exclude each other when they do not.
    if (has_one_of_ && is_strict) require_compiles();
    if (!has_intersections_) close_objects(root_, is_parameters);
}

void Schema::check(Node& node, const std::string& pointer) {
    if (node.is_boolean()) return;
    if (!node.is_object()) fail(pointer, "a schema must be an object, true or false");
    tidy(node);
    check_keywords(node, pointer);
    if (node.contains("$ref")) {
        const std::string reference = node["$ref"];
        if (is_strict && !reference.starts_with('#'))
            fail(pointer + "/$ref", R"(a reference must start with "#": no file or address is opened)");
        references_.emplace(reference, pointer + "/$ref");
        if (references_.size() > kMostReferences)
            fail(pointer, "it refers to more definitions than the limit of " + std::to_string(kMostReferences));
    }
    if (const auto pattern = node.find("pattern"); pattern != node.end() && pattern->dump().size() > kLongestPattern)
        fail(pointer + "/pattern", "it is longer than the limit of " + std::to_string(kLongestPattern) + " bytes");
    const auto size_of = [&](const char* keyword) { return node.contains(keyword) ? node[keyword].size() : 0; };
    if (size_of("properties") > size_of("required") + kMostOptional)
        fail(pointer, "it has more optional properties than the limit of " + std::to_string(kMostOptional));
    if (is_strict && node.contains("properties") && node.contains("patternProperties")) fold_spent_patterns(node);

    const std::size_t combinators = count_keywords(node, {"$ref", "anyOf", "oneOf", "allOf"});
    has_intersections_ |=
        combinators > 1 || (node.contains("allOf") && node["allOf"].size() > 1) ||
        (combinators > 0 && count_keywords(node, {"properties", "required", "minProperties", "items", "prefixItems",
                                                  "additionalProperties", "patternProperties", "const", "enum"}) > 0);
    has_one_of_ |= node.contains("oneOf");
    for_each_subschema(node, [&](Node& child, const std::string& step) { check(child, pointer + step); });
}

void Schema::check_keywords(Node& node, const std::string& pointer) {
    for (auto entry = node.begin(); entry != node.end();) {
        const std::string& keyword = entry.key();
        const bool is_malformed = !is_well_formed(keyword, *entry);
        if (is_malformed && is_strict) fail(pointer + "/" + keyword, "the value is not one that this keyword takes");
        if (is_malformed || (keyword == "format" && !is_standard_format(*entry))) {
            ignored_.insert(pointer + "/" + keyword);
            entry = node.erase(entry);
        } else {
            ++entry;
        }
    }
    for (const Node& type : node.value("type", Node::array()))
        if (!type.is_string() || !is_among(type, {"string", "number", "integer", "boolean", "null", "array", "object"}))
            fail(pointer + "/type", "there is no type " + type.dump().substr(0, 80));
}

/// After a comma, llguidance would wait for a key of a pattern that only the listed properties match.
void Schema::fold_spent_patterns(Node& node) const {
    Node &properties = node["properties"], &patterns = node["patternProperties"];
    std::string listed;
    for (const auto& [key, child] : properties.items())
        listed += (listed.empty() ? "" : "|") + markup::json_string(key);
    for (auto entry = patterns.begin(); entry != patterns.end() && !listed.empty();) {
        const std::string keys = "start: KEY \"!\"\nKEY: " + lark_search(entry.key());
        if (trial(keys) || !trial(keys + " & ~(" + listed + ")")) {
            ++entry;
            continue;
        }
        for (auto& [key, child] : properties.items())
            if (!trial(keys + " & " + markup::json_string(key))) child = {{"allOf", Node::array({child, *entry})}};
        entry = patterns.erase(entry);
    }
    if (!patterns.empty()) return;
    node.erase("patternProperties");
    if (!node.contains("additionalProperties")) node["additionalProperties"] = false;
}

/// Gives the number of choices that a node has once its unions are multiplied out, as every compiler of it must.
double Schema::require_few_combinations(const Node& node, const std::string& pointer,
                                        std::map<const Node*, double>& counts) const {
    if (const auto [known, is_new] = counts.emplace(&node, 1); !is_new || !node.is_object()) return known->second;
    std::vector<double> factors;
    if (const Node* target = node.contains("$ref") ? target_of(node) : nullptr)
        factors.push_back(require_few_combinations(*target, node["$ref"].get<std::string>().substr(1), counts));
    std::map<std::string, double> unions;
    for_each_subschema(node, [&](const Node& child, const std::string& step) {
        const double count = require_few_combinations(child, pointer + step, counts);
        if (step.starts_with("/allOf/")) factors.push_back(count);
        if (step.starts_with("/anyOf/") || step.starts_with("/oneOf/")) unions[step.substr(0, 6)] += count;
    });
    for (const auto& [keyword, count] : unions) factors.push_back(count);
    std::erase(factors, 1);
    double product = 1;
    for (const double factor : factors) product *= factor;
    if (factors.size() > 1 && product > kMostCombinations)
        fail(pointer, "its unions combine in more ways than the limit of " + std::to_string(kMostCombinations));
    return counts[&node] = product;
}

/// llguidance takes a definition that always holds itself, and a reply that entered it could never end.
void Schema::require_finite() const {
    std::set<std::string> endless;
    std::map<std::string, const Node*> targets;
    for (const auto& [reference, place] : references_) {
        if (const Node* target = look_up(root_, reference)) {
            targets[*endless.insert(reference).first] = target;
        } else if (reference.starts_with("#/")) {
            fail(place, "there is no " + reference);
        }
    }
    for (std::size_t before = SIZE_MAX; endless.size() < before;) {
        before = endless.size();
        for (const auto& [reference, target] : targets)
            if (endless.contains(reference) && is_finite(*target, endless)) endless.erase(reference);
    }
    if (!endless.empty())
        fail(references_.at(*endless.begin()),
             "no value can match " + *endless.begin() + ", since each must hold another");
}

const Node* Schema::target_of(const Node& node) const {
    return look_up(root_, node.at("$ref"));
}

std::string Schema::json_rule(const Node& node) const {
    Node schema = node.is_object() ? node : Node{{"allOf", Node::array({node})}};
    if (&node != &root_ && move_references(schema, "#/$defs/root")) {
        Node root = root_;
        move_references(root, "#/$defs/root");
        schema["$defs"] = {{"root", std::move(root)}};
    }
    // With no choice of white space, none can fill a reply, and all the text between two values is forced.
    schema["x-guidance"] = {{"whitespace_flexible", false}, {"item_separator", ", "}, {"key_separator", ": "}};
    return "%json " + schema.dump();
}

void Schema::require_compiles() const {
    std::size_t budget = 16 * kLongestSchema;
    const auto fault_of = [&](const Node& node) -> std::optional<std::string> {
        if (budget == 0) return std::nullopt;
        const std::string grammar = "start: " + json_rule(node);
        budget -= std::min(budget, grammar.size() + 2048);
        std::optional<std::string> fault = trial(grammar);
        if (!fault) return fault;
        // The line and the column are those of our own grammar.
        constexpr std::string_view kLead = "JSON schema: ";
        if (const std::size_t lead = fault->find(kLead); lead != fault->npos) fault->erase(0, lead + kLead.size());
        return fault->substr(0, fault->find("\n   1 | "));
    };
    std::optional<std::string> fault = fault_of(root_);
    if (!fault) return;

    std::string pointer;
    std::set<const Node*> seen{&root_};
    for (const Node* node = &root_; node;) {
        const Node& parent = *std::exchange(node, nullptr);
        const std::string base = pointer;
        const auto visit = [&](const Node& child, const std::string& place) {
            if (node || child == false || !seen.insert(&child).second) return;
            const std::optional<std::string> own = fault_of(child);
            if (!own || fault->find(own->substr(own->find(':') + 1)) == fault->npos) return;
            node = &child;
            pointer = place;
            fault = own;
        };
        for_each_subschema(parent, [&](const Node& child, const std::string& step) { visit(child, base + step); });
        if (const Node* target = parent.contains("$ref") ? look_up(root_, parent["$ref"]) : nullptr)
            visit(*target, parent["$ref"].get<std::string>().substr(1));
    }
    if (fault->starts_with("oneOf constraints")) fault = R"(the choices of "oneOf" may overlap: use "anyOf")";
    fail(pointer, *fault);
}

std::optional<std::string> Schema::report(std::set<std::string> unenforced) const {
    unenforced.insert(ignored_.begin(), ignored_.end());
    std::string list;
    for (const std::string& pointer : unenforced) list += (list.empty() ? "" : ", ") + markup::json_string(pointer);
    return list.empty() ? std::nullopt : std::optional(name_ + ": not enforced: " + list);
}

void Schema::fail(const std::string& pointer, const std::string& cause) const {
    throw std::invalid_argument(name_ + (pointer.empty() ? "" : " at " + pointer) + ": " + cause);
}

}  // namespace vinostream
