#pragma once

#include <memory>

#include "core/json.hpp"
#include "graph/backend.hpp"
#include "models/encoder/encoder.hpp"

namespace vinostream {

/// BERT, and RoBERTa and MPNet, which count positions and name tensors in their own ways. With `scores` it reads the
/// head of a sequence classifier too.
std::unique_ptr<Encoder> bert(const Json& config, std::shared_ptr<Backend> backend, bool scores);

}  // namespace vinostream
