#pragma once

#include <memory>

#include "models/speech/parakeet/model.hpp"
#include "speech/recognizer.hpp"
#include "vinostream/scheduler_config.hpp"

namespace vinostream::parakeet {

/// Parakeet behind the recogniser's interface.
std::unique_ptr<Recognizer> make_recognizer(std::unique_ptr<Model> model, const Tokenizer& tokenizer,
                                            const SchedulerConfig& config);

}  // namespace vinostream::parakeet
