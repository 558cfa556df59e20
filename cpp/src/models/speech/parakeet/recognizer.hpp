#pragma once

#include <memory>

#include "models/speech/parakeet/model.hpp"
#include "speech/recognizer.hpp"
#include "vinostream/scheduler_config.hpp"

namespace vinostream::parakeet {

/// Parakeet behind the recogniser's interface. With `spelling`, a tokenizer that can encode any text, it gives that
/// one's tokens in place of its own.
std::unique_ptr<Recognizer> make_recognizer(std::unique_ptr<Model> model, const Tokenizer& tokenizer,
                                            const std::optional<Tokenizer>& spelling, const SchedulerConfig& config);

}  // namespace vinostream::parakeet
