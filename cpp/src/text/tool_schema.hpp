#pragma once

#include <string>

namespace vinostream {

/// A tool's parameters for a template that reads each one's "type" and follows no reference: definitions stand where
/// they are used, and a union has the type of its first choice. Only the model sees this; calls follow the original.
std::string flatten_schema(const std::string& parameters);

}  // namespace vinostream
