#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "constraints/schema_choices.hpp"
#include "text/call_format.hpp"

namespace vinostream {

/// Lark rules for the arguments of tools, in the style of a format. llguidance compiles JSON's strings and numbers. We
/// compile the objects and arrays around them, so that optional properties may come in any order, and so that one
/// keyword which cannot be enforced costs nothing else.
class ArgumentGrammar {
public:
    struct Arguments {
        std::string rule;
        /// The pointers of keywords, as if every reference were replaced by its definition.
        std::set<std::string> unenforced;
    };

    explicit ArgumentGrammar(const CallFormat& format) : format_(format) {}

    /// Throws `std::invalid_argument` if the schema is strict, and not all of it can be enforced.
    Arguments add(const std::string& tool, const Schema& schema);

    std::string rules;
    BareStrings bare_strings;

private:
    using Node = Schema::Node;
    using Nodes = SchemaChoices::Nodes;
    using Terminal = std::function<std::string(const Node&)>;

    /// Some members of an object, which stay together.
    struct Group {
        std::string rule;
        bool is_required = false;
    };
    class Step;

    std::string new_name(char initial = 'a') { return initial + std::to_string(count_++); }
    std::string define(const std::string& body, std::string name = {});
    void loosen(const std::string& keyword) { unenforced_.insert(pointer_ + "/" + keyword); }
    bool is_style(ArgumentStyle style) const { return format_.style == style; }
    std::string comma(bool is_top) const;

    Nodes possible_choices(const Node& node);
    std::string value(const Node& node);
    std::string scalar(const Node& choice);
    std::string constant(const Node& value);
    std::string array(const Node& choice);

    std::string members(const Node& object, bool is_top);
    std::vector<Group> listed_members(const Node& object, bool is_top);
    Group any_order(std::vector<Group> members, bool is_top);
    std::optional<std::string> other_member(const Node& object, bool is_top);
    std::optional<std::string> member(const std::string& key, const Node& node, bool is_top);
    void find_bare_strings(const Nodes& objects);
    std::string xml_value(const std::string& key, const Node& node);

    bool compiles(const Node& choice, const Terminal& terminal) const;
    Node enforceable(const Node& choice, const Terminal& terminal);

    const CallFormat& format_;
    std::size_t count_ = 0;

    // Of the tool that is being added.
    const Schema* schema_ = nullptr;
    std::optional<SchemaChoices> choices_;
    std::string tool_, pointer_;
    std::set<std::string> unenforced_;
    /// By the text of their schema, which is what ends recursion.
    std::map<std::string, std::string> value_rules_;
};

}  // namespace vinostream
