#pragma once

#include <string>

#include "constraints/schema.hpp"

// Lark terminals for the strings that calls write otherwise than JSON does. Each takes a simple choice of the type
// "string", and throws `std::invalid_argument` for a keyword that it has no terminal for.
namespace vinostream {

/// The text itself, with no quotes and no escapes.
std::string bare_string(const Schema::Node& choice);
/// The same, as far as a closing text, which it includes unless that is a special token.
std::string bare_string(const Schema::Node& choice, const std::string& closer);
/// As Python writes it.
std::string single_quoted_string(const Schema::Node& choice);

}  // namespace vinostream
