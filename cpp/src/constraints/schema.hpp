#pragma once

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace vinostream {

/// Of one JSON schema, and of all the tools of a request together.
inline constexpr std::size_t kLongestSchema = 262'144;

/// A caller's JSON schema. It is checked for what llguidance would miss or could not survive, and objects that list
/// their properties get no others.
class Schema {
public:
    /// Properties are written in the order in which they are listed.
    using Node = nlohmann::ordered_json;
    /// Gives the cause if a Lark grammar does not compile.
    using Trial = std::function<std::optional<std::string>(const std::string& grammar)>;

    enum class Use { answer, strict_tool, tool };

    /// `name` starts each message. Throws `std::invalid_argument`, as do all members.
    Schema(std::string_view text, std::string name, Use use, Trial trial);
    Schema(const Schema&) = delete;

    const Node& root() const { return root_; }
    /// What a node's "$ref" stands for, or null if that is not in this schema.
    const Node* target_of(const Node& node) const;
    /// The body of a Lark rule for one line of JSON that fits the node, which need not be the schema's own.
    std::string json_rule(const Node& node) const;
    /// If llguidance refuses it, throws the cause, with the place of the smallest part that has that fault.
    void require_compiles() const;
    /// A message with these pointers and those of the keywords that were left out here, if there are any.
    std::optional<std::string> report(std::set<std::string> unenforced) const;
    [[noreturn]] void fail(const std::string& pointer, const std::string& cause) const;

    /// Whether what cannot be enforced is refused.
    const bool is_strict;
    const Trial trial;

private:
    void check(Node& node, const std::string& pointer);
    void check_keywords(Node& node, const std::string& pointer);
    void fold_spent_patterns(Node& node) const;
    double require_few_combinations(const Node& node, const std::string& pointer,
                                    std::map<const Node*, double>& counts) const;
    void require_finite() const;

    std::string name_;
    Node root_;
    /// Each reference, and the place where it is first used.
    std::map<std::string, std::string> references_;
    std::set<std::string> ignored_;
    bool has_intersections_ = false, has_one_of_ = false;
};

}  // namespace vinostream
