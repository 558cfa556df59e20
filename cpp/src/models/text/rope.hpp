#pragma once

#include <memory>

#include "core/json.hpp"
#include "graph/rotary.hpp"

namespace vinostream {

/// The rotary embedding that a config describes, in the spelling of transformers 4 or 5.
std::shared_ptr<Rotary> read_rotary(const Json& config, std::size_t head_dim);
/// For a family with several: `rope` is one's parameters, and `theta` its base where they have none.
std::shared_ptr<Rotary> read_rotary(const Json& config, std::size_t head_dim, const Json& rope, const Json& theta);

}  // namespace vinostream
