#pragma once

#include <map>
#include <string>
#include <vector>

#include "constraints/schema.hpp"
#include "text/call_format.hpp"

namespace vinostream {

/// Lark rules for the arguments of tools, in the style of a format. llguidance compiles whatever is written as JSON. We
/// compile the rest: the list of parameters, strings without escapes, and in Gemma's style arrays and objects too. What
/// we cannot hold a value to is refused.
class ArgumentGrammar {
public:
    explicit ArgumentGrammar(const CallFormat& format) : format_(format) {}

    /// Gives the name of the rule for this tool's arguments.
    std::string add(const std::string& tool, const Schema& schema);

    std::string rules;
    BareStrings bare_strings;

private:
    using Node = Schema::Node;
    using Nodes = std::vector<Node>;

    std::string define(const std::string& body, std::string name = {});
    [[noreturn]] void refuse(const std::string& what) const;
    Nodes simple_choices(const Node& node, std::size_t depth = 0) const;
    Nodes intersect(const Nodes& left, const Nodes& right) const;

    std::string members(const Node& object, bool is_top);
    std::string member(const std::string& key, const Node& node);
    std::string python_value(const Node& node);
    std::string bare_string(const Node& node, const std::string& closer);
    std::string gemma_value(const Node& node);
    std::string gemma_constant(const Node& value);
    std::string gemma_array(const Node& node);

    const CallFormat& format_;
    const Schema* schema_ = nullptr;
    std::string tool_, parameter_;
    /// By the text of their schema, which is what ends recursion.
    std::map<std::string, std::string> gemma_rules_;
    std::size_t count_ = 0, depth_ = 0;
};

}  // namespace vinostream
