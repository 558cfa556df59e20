#pragma once

#include <memory>

#include "core/json.hpp"
#include "graph/layers.hpp"
#include "graph/rotary.hpp"

// Fields that many families' config.json spell alike. A value that we can't honour is a `ModelError`.
namespace vinostream {

Activation read_activation(const Json& field, Activation fallback);
/// A count of heads that divides `whole`.
std::size_t read_divisor(const Json& field, std::size_t whole, const std::string& of_what);
std::shared_ptr<Rotary> read_rotary(const Json& config, std::size_t head_dim);

}  // namespace vinostream
