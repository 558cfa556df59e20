#include "constraints/argument_grammar.hpp"

#include <algorithm>
#include <stdexcept>

#include "constraints/lark.hpp"
#include "constraints/string_grammar.hpp"
#include "text/markup.hpp"

namespace vinostream {
namespace {

using Node = Schema::Node;

constexpr std::size_t kLongestRules = std::size_t{4} << 20, kLongestPointer = 16'384;
/// A parametric rule of llguidance has so many bits.
constexpr std::size_t kMostUnordered = 64;

bool is_string(const Node& choice) {
    return choice["type"] == "string";
}

bool is_null(const Node& choice) {
    return choice["type"] == "null";
}

/// Those that are only required come last.
std::vector<std::string> listed_keys(const Node& object) {
    const Node properties = object.value("properties", Node::object());
    std::vector<std::string> keys;
    for (const auto& [key, node] : properties.items()) keys.push_back(key);
    for (const std::string& key : object.value("required", std::set<std::string>()))
        if (!properties.contains(key)) keys.push_back(key);
    return keys;
}

std::string repeats(std::size_t fewest, std::size_t most) {
    return "{" + std::to_string(std::min(fewest, most)) + "," + (most > INT32_MAX ? "" : std::to_string(most)) + "}";
}

/// For null and the booleans.
std::string words_for(const Node& choice, bool with_python) {
    std::vector<std::string> words;
    for (const Node& value : is_null(choice) ? Node::array({nullptr}) : choice.value("enum", Node{true, false})) {
        words.push_back(lark_literal(value.dump()));
        if (with_python) words.push_back(lark_literal(value.is_null() ? "None" : value == true ? "True" : "False"));
    }
    return lark_join(words);
}

}  // namespace

/// Goes down into a part of the schema, for a scope.
class ArgumentGrammar::Step {
public:
    Step(ArgumentGrammar& grammar, const std::string& step) : pointer_(grammar.pointer_), size_(pointer_.size()) {
        if (size_ > kLongestPointer)
            grammar.schema_->fail("", "a path in it is longer than the limit of " + std::to_string(kLongestPointer));
        pointer_ += step;
    }
    Step(const Step&) = delete;
    ~Step() { pointer_.resize(size_); }

private:
    std::string& pointer_;
    const std::size_t size_;
};

ArgumentGrammar::Arguments ArgumentGrammar::add(const std::string& tool, const Schema& schema) {
    tool_ = tool;
    schema_ = &schema;
    choices_.emplace(schema, [this](const std::string& keyword) { loosen(keyword); });
    value_rules_.clear();
    unenforced_.clear();

    Nodes objects = possible_choices(schema.root());
    if (objects.empty()) schema.fail("", "no value can match it");
    if (is_style(ArgumentStyle::xml)) find_bare_strings(objects);
    const bool is_json = is_style(ArgumentStyle::json);
    std::vector<std::string> ways;
    for (const Node& object : objects) {
        if (object.contains("enum")) loosen("enum");
        ways.push_back(is_json ? R"("{" )" + members(object, true) + R"( "}")" : members(object, true));
    }
    if (!schema.is_strict || unenforced_.empty()) return {define(lark_join(ways)), unenforced_};

    schema.require_compiles();
    if (!is_json) schema.fail(*unenforced_.begin(), "this model's format of calls cannot be held to it");
    return {define(schema.json_rule(schema.root())), {}};  // llguidance knows a few more keywords, in a fixed order
}

/// A name in capitals makes a terminal.
std::string ArgumentGrammar::define(const std::string& body, std::string name) {
    if (name.empty()) name = new_name();
    rules += name + ": " + (body.empty() ? R"("")" : body) + "\n";
    if (rules.size() > kLongestRules)
        schema_->fail("", "the grammar of the tools is over the limit of " + std::to_string(kLongestRules) + " bytes");
    return name;
}

std::string ArgumentGrammar::comma(bool is_top) const {
    if (is_top && is_style(ArgumentStyle::xml)) return " ";
    return is_style(ArgumentStyle::gemma) ? R"( "," )" : R"( ", " )";
}

/// Without the objects that require a property which nothing matches, unless there are no others.
ArgumentGrammar::Nodes ArgumentGrammar::possible_choices(const Node& node) {
    const Nodes all = choices_->of(node);
    if (all.size() < 2) return all;
    Nodes possible;
    std::ranges::copy_if(all, std::back_inserter(possible), [&](const Node& choice) {
        return std::ranges::none_of(choice.value("required", Node::array()), [&](const Node& key) {
            const Step step(*this, (Node::json_pointer("/properties") / key.get<std::string>()).to_string());
            return choices_->of(SchemaChoices::property(choice, key)).empty();
        });
    });
    return possible.empty() ? all : possible;
}

std::string ArgumentGrammar::value(const Node& node) {
    const auto [known, is_new] = value_rules_.emplace(node.dump(), new_name());
    if (!is_new) return known->second;
    std::vector<std::string> ways;
    for (const Node& choice : possible_choices(node)) {
        if (choice["type"] != "array" && choice["type"] != "object") {
            ways.push_back(scalar(choice));
        } else if (choice.contains("enum")) {
            for (const Node& each : choice["enum"]) ways.push_back(constant(each));
        } else {
            ways.push_back(choice["type"] == "array" ? array(choice) : R"("{" )" + members(choice, false) + R"( "}")");
        }
    }
    if (ways.empty()) {  // the call needs a value, and the schema admits none
        unenforced_.insert(pointer_);
        const bool has_type = node.size() > 1 && node.contains("type") && !node["type"].empty();
        ways.push_back(value(has_type ? Node{{"type", node["type"]}} : Node(true)));
    }
    return define(lark_join(ways), known->second);
}

std::string ArgumentGrammar::scalar(const Node& choice) {
    const bool is_python = is_style(ArgumentStyle::keywords);
    if (is_null(choice) || choice["type"] == "boolean") return words_for(choice, is_python);
    if (is_string(choice) && is_style(ArgumentStyle::gemma)) {
        const Terminal bare = [&](const Node& each) { return bare_string(each, format_.quote); };
        const std::string quote = lark_literal(format_.quote);
        return quote + define(bare(enforceable(choice, bare)), new_name('A')) +
               (format_.quote[0] == markup::kTokenStart ? quote : "");
    }
    const Node kept = enforceable(choice, nullptr);
    std::string json = define(schema_->json_rule(kept));
    if (!is_python || !is_string(kept) || !compiles(kept, single_quoted_string)) return json;
    return json + " | " + define(single_quoted_string(kept), new_name('A'));
}

/// Without a terminal, the choice is written as JSON.
bool ArgumentGrammar::compiles(const Node& choice, const Terminal& terminal) const {
    if (choice.size() == 1 + choice.count("enum") && is_string(choice)) return true;
    std::string grammar;
    try {
        grammar = terminal ? "start: T \"!\"\nT: " + terminal(choice) : "start: " + schema_->json_rule(choice);
    } catch (const std::invalid_argument&) {
        return false;
    }
    return !schema_->trial(grammar);
}

/// The choice with as many of its keywords as compile together.
Node ArgumentGrammar::enforceable(const Node& choice, const Terminal& terminal) {
    if (compiles(choice, terminal)) return choice;
    Node kept{{"type", choice["type"]}};
    for (const auto& [keyword, limit] : choice.items()) {
        if (keyword == "type") continue;
        kept[keyword] = limit;
        if (compiles(kept, terminal)) continue;
        kept.erase(keyword);
        loosen(keyword);
    }
    return kept;
}

std::string ArgumentGrammar::constant(const Node& value) {
    std::vector<std::string> parts;
    for (const auto& [key, child] : value.items()) {
        const Node exactly{{"const", child}};
        if (const auto part = value.is_array() ? this->value(exactly) : member(key, exactly, false))
            parts.push_back(*part);
    }
    return (value.is_array() ? R"("[" )" : R"("{" )") + lark_join(parts, comma(false)) +
           (value.is_array() ? R"( "]")" : R"( "}")");
}

std::string ArgumentGrammar::array(const Node& choice) {
    const Step step(*this, "/items");
    Node first = choice.value("prefixItems", Node::array());
    const Node others = choice.value("items", Node(true));
    const std::size_t fewest = choice.value("minItems", std::size_t{0});
    const std::size_t most =
        std::min(choice.value("maxItems", SIZE_MAX), choices_->of(others).empty() ? first.size() : SIZE_MAX);
    if (fewest > most) unenforced_.insert(pointer_.substr(0, pointer_.rfind('/')) + "/minItems");
    if (first.empty()) first.push_back(others);

    // From the back: what may follow the first `count` items.
    std::size_t count = std::min(first.size(), most);
    std::string rest;
    if (count < most)
        rest = "(" + comma(false) + value(others) + ")" + repeats(std::max(fewest, count) - count, most - count);
    while (count-- > 0)
        rest = define((count > 0 ? comma(false) : "") + value(first[count]) + " " + rest) + (count < fewest ? "" : "?");
    return R"("[" )" + rest + R"( "]")";
}

/// The members of an object, without anything around them.
std::string ArgumentGrammar::members(const Node& object, bool is_top) {
    std::vector<Group> groups = listed_members(object, is_top);
    const std::size_t listed = listed_keys(object).size(), required = object.value("required", Node::array()).size();
    const std::size_t fewest = object.value("minProperties", std::size_t{0});
    const std::size_t most = object.value("maxProperties", SIZE_MAX);
    if (listed > most) loosen("maxProperties");
    if (listed > 0)
        for (const char* keyword : {"patternProperties", "propertyNames"})
            if (object.contains(keyword)) loosen(keyword);
    if (const auto other = listed < most ? other_member(object, is_top) : std::nullopt)
        groups.push_back(
            {*other + (most - listed > 1 ? " (" + comma(is_top) + *other + ")" + repeats(0, most - listed - 1) : "")});
    if (fewest > std::max<std::size_t>(required, !groups.empty())) loosen("minProperties");

    // `some` matches those of the groups so far that are given, if any is.
    std::string some;
    bool may_be_empty = true;
    for (const Group& group : groups) {
        std::vector<std::string> ways;
        if (!some.empty()) ways.push_back(some + comma(is_top) + group.rule);
        if (!some.empty() && !group.is_required) ways.push_back(some);
        if (may_be_empty) ways.push_back(group.rule);
        some = define(lark_join(ways));
        may_be_empty &= !group.is_required;
    }
    return some.empty() ? R"("")" : may_be_empty && fewest == 0 ? some + "?" : some;
}

/// If all are required they keep their order, which forces their keys. Otherwise a model that passed one by could not
/// come back to it.
std::vector<ArgumentGrammar::Group> ArgumentGrammar::listed_members(const Node& object, bool is_top) {
    std::vector<std::string> keys = listed_keys(object);
    if (is_style(ArgumentStyle::gemma)) std::ranges::sort(keys);  // as its template shows them
    const auto required = object.value("required", std::set<std::string>());
    std::vector<Group> each;
    for (const std::string& key : keys) {
        const Step step(*this, (Node::json_pointer("/properties") / key).to_string());
        const Node node = SchemaChoices::property(object, key);
        if (!required.contains(key) && choices_->of(node).empty()) continue;
        if (const auto rule = member(key, node, is_top)) each.push_back({define(*rule), required.contains(key)});
    }
    if (each.size() < 2 || std::ranges::all_of(each, &Group::is_required)) return each;
    std::ranges::stable_partition(each, &Group::is_required);
    std::vector<Group> groups;
    for (std::size_t first = 0; first < each.size(); first += kMostUnordered) {
        const auto part = std::span(each).subspan(first, std::min(kMostUnordered, each.size() - first));
        groups.push_back(any_order({part.begin(), part.end()}, is_top));
    }
    return groups;
}

/// The rule's parameter has a bit for each member that has been written. The required ones come first.
ArgumentGrammar::Group ArgumentGrammar::any_order(std::vector<Group> members, bool is_top) {
    const std::string next = new_name(), after = new_name();
    std::vector<std::string> ways;
    for (const Group& member : members) {
        const std::string bit = "(" + std::to_string(ways.size()) + ")";
        ways.push_back(member.rule + " " + after + "::set_bit" + bit + " %if bit_clear" + bit);
    }
    const auto all_of_first = [](std::size_t count) { return "is_ones([0:" + std::to_string(count) + "])"; };
    const std::size_t required = std::ranges::count_if(members, &Group::is_required);
    define(lark_join(ways), next + "::_ ");
    define(comma(is_top) + next + "::_ %if not(" + all_of_first(members.size()) + R"() | "")" +
               (required > 0 ? " %if " + all_of_first(required) : ""),
           after + "::_ ");
    return {define(next + "::0x0"), required > 0};
}

/// One whose key is not listed. An object that lists some gets others only if it asks for them: a small model would
/// invent keys.
std::optional<std::string> ArgumentGrammar::other_member(const Node& object, bool is_top) {
    if (is_top && !is_style(ArgumentStyle::json) && !is_style(ArgumentStyle::gemma)) return std::nullopt;
    std::vector<std::string> listed = listed_keys(object);
    const Node names = SchemaChoices::both({{"type", "string"}}, object.value("propertyNames", Node(true)));
    std::vector<std::pair<Node, Node>> kinds;  // of keys, with their values
    const Node patterns = object.value("patternProperties", Node::object());
    for (const auto& [pattern, node] : patterns.items())
        kinds.emplace_back(SchemaChoices::both(names, {{"pattern", pattern}}), node);
    if (kinds.size() > 1) loosen("patternProperties");
    if (kinds.empty()) kinds.emplace_back(names, object.value("additionalProperties", Node(listed.empty() && !is_top)));

    for (std::string& key : listed) key = markup::json_string(key);
    const std::string unlisted = listed.empty() ? "" : " & ~(" + lark_join(listed) + ")";
    const Terminal key_of = [&](const Node& choice) {
        const std::string text = "(" + bare_string(choice) + unlisted;
        if (is_style(ArgumentStyle::gemma)) return text + R"( & /[\w][\w .-]*/) ":")";
        const std::string json = R"("\"" )" + text + R"( & /[^"\\\x00-\x1f]*/) "\": ")";
        return is_style(ArgumentStyle::keywords) ? json + R"( | "'" )" + text + R"( & /[^'\\\x00-\x1f]*/) "': ")"
                                                 : json;
    };
    const Step step(*this, patterns.empty() ? "/additionalProperties" : "/patternProperties");
    std::vector<std::string> ways;
    for (const auto& [keys, node] : kinds) {
        if (choices_->of(node).empty()) continue;
        for (const Node& choice : choices_->of(keys)) {
            const Node kept = enforceable(choice, [](const Node& each) { return bare_string(each); });
            if (kept.size() == 1 || !schema_->trial("start: T\nT: " + key_of(kept)))  // or no key is left
                ways.push_back(define(key_of(kept), new_name('A')) + " " + value(node));
        }
    }
    return ways.empty() ? std::nullopt : std::optional(define(lark_join(ways)));
}

/// Nothing if the style cannot spell the key.
std::optional<std::string> ArgumentGrammar::member(const std::string& key, const Node& node, bool is_top) {
    const bool is_gemma = is_style(ArgumentStyle::gemma), is_python = is_style(ArgumentStyle::keywords);
    if (!is_gemma && (!is_top || is_style(ArgumentStyle::json))) {
        std::string spelled = lark_literal(markup::json_string(key) + ": ");
        if (is_python) spelled += R"(| ()" + single_quoted_string({{"type", "string"}, {"enum", {key}}}) + R"() ": ")";
        return define(spelled, new_name('A')) + " " + value(node);
    }
    if (key.empty() || key.find_first_of(is_gemma ? ":,[]{}" : is_python ? "=)" : ">\n") != key.npos) {
        unenforced_.insert(pointer_);
        return std::nullopt;
    }
    if (!is_style(ArgumentStyle::xml)) return lark_literal(key + (is_gemma ? ":" : "=")) + value(node);
    return lark_literal(std::string(kParameterStart) + key + ">\n") + xml_value(key, node) + R"( "\n")";
}

/// Without quotes, a string could not be told from a value of another type. So a union of both is written as JSON.
void ArgumentGrammar::find_bare_strings(const Nodes& objects) {
    std::map<std::string, Nodes> by_key;
    for (const Node& object : objects) {
        for (const std::string& key : listed_keys(object)) {
            const Step step(*this, (Node::json_pointer("/properties") / key).to_string());
            std::ranges::move(choices_->of(SchemaChoices::property(object, key)), std::back_inserter(by_key[key]));
        }
    }
    for (const auto& [key, choices] : by_key) {
        const auto strings = std::ranges::count_if(choices, is_string), nulls = std::ranges::count_if(choices, is_null);
        if (strings > 0 && std::cmp_equal(strings + nulls, choices.size())) bare_strings[{tool_, key}] = nulls > 0;
    }
}

/// With the end of its parameter.
std::string ArgumentGrammar::xml_value(const std::string& key, const Node& node) {
    const std::string end(kParameterEnd);
    const bool is_bare = bare_strings.contains({tool_, key});
    const Terminal bare = [&](const Node& choice) { return bare_string(choice, end); };
    std::vector<std::string> ways;
    for (const Node& choice : choices_->of(node)) {
        if (is_null(choice) || choice["type"] == "boolean")
            ways.push_back("(" + words_for(choice, true) + ")" + lark_literal(end));
        else if (is_bare)
            ways.push_back(bare(enforceable(choice, bare)));
    }
    if (is_bare && !ways.empty()) return define(lark_join(ways), new_name('A'));
    ways.push_back(value(node) + lark_literal(end));
    return define(lark_join(ways));
}

}  // namespace vinostream
