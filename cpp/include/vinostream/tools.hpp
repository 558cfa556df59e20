#pragma once

#include <string>

namespace vinostream {

/// A function that the model may call.
struct Tool {
    std::string name;
    std::string description = {};
    /// The JSON schema of an object. Empty for a function without parameters.
    std::string parameters = {};

    bool operator==(const Tool&) const = default;
};

/// A whole call, whose arguments fit the tool's schema.
struct ToolCall {
    std::string id;
    std::string name;
    /// A JSON object.
    std::string arguments;

    bool operator==(const ToolCall&) const = default;
};

}  // namespace vinostream
