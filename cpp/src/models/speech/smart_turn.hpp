#pragma once

#include "speech/endpointer.hpp"
#include "vinostream/model_options.hpp"

namespace vinostream {

/// smart-turn v3.2, which is compiled in. It is Whisper-tiny's encoder with a classifier, and hears the last 8 s.
std::unique_ptr<TurnModel> load_smart_turn(const ModelOptions& options);

}  // namespace vinostream
