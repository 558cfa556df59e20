#pragma once

#include <functional>
#include <map>
#include <vector>

#include "constraints/schema.hpp"

namespace vinostream {

/// Writes any part of a schema as a union of simple choices. Each has one "type", only keywords of that type, and no
/// reference, union or intersection of its own. "const" becomes "enum", and tuples are spelled with "prefixItems".
class SchemaChoices {
public:
    using Node = Schema::Node;
    using Nodes = std::vector<Node>;
    /// Hears of each keyword that the choices do not enforce.
    using Loosen = std::function<void(const std::string& keyword)>;

    SchemaChoices(const Schema& schema, Loosen loosen) : schema_(schema), loosen_(std::move(loosen)) {}

    /// None if no value can match the node.
    Nodes of(const Node& node);
    /// The schema that an object's choice has for this key.
    static Node property(const Node& object, const std::string& key);
    /// A schema for the values that match both.
    static Node both(const Node& first, const Node& second);

private:
    Nodes of_reference(const Node& node);
    Nodes of_union(const Node& parts, bool is_exclusive);
    Nodes intersect(const Nodes& left, const Nodes& right) const;
    Node merge(const Node& first, const Node& second) const;
    bool are_disjoint(const Node& first, const Node& second);

    const Schema& schema_;
    const Loosen loosen_;
    std::map<const Node*, Nodes> definitions_;
};

}  // namespace vinostream
