#pragma once

#include <functional>
#include <string>

namespace vinostream {

/// A function that the model may call.
struct Tool {
    std::string name;
    std::string description = {};
    /// The JSON schema of an object. Empty for a function without parameters.
    std::string parameters = {};
    /// Refuses a schema that calls cannot be held to in full. Otherwise they are held to all of it that they can be.
    bool strict = false;

    bool operator==(const Tool&) const = default;
};

/// A whole call, whose arguments fit all that is enforced of the tool's schema.
struct ToolCall {
    std::string id;
    std::string name;
    /// A JSON object.
    std::string arguments;

    bool operator==(const ToolCall&) const = default;
};

/// Hears, for each request, which parts of a schema are not enforced. It runs on the thread that makes the request.
using SchemaLog = std::function<void(const std::string& message)>;

}  // namespace vinostream
