#pragma once

#include <memory>

#include "models/encoder/encoder.hpp"
#include "models/text/decoder.hpp"

namespace vinostream {

/// A decoder that gives its states, as an encoder. Qwen3's embedding models are such.
std::unique_ptr<Encoder> causal_encoder(std::unique_ptr<Decoder> decoder);

}  // namespace vinostream
