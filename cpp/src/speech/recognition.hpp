#pragma once

#include "speech/language_id.hpp"

namespace vinostream {

/// The stages after the language: routes each run of `clip` to its model, drops the words that stand where there is no
/// speech, and retries once the speech that no word covers. What is still uncovered then is an omission.
///
/// Tokens are those of the router's tokenizer. The result begins with `prefix`, which must come from the model of the
/// first run. The sink gets every new token, as early as nothing can take it back.
Async<Hypothesis> recognize_clip(ModelRouter& router, const Clip& clip, ClipContext context, IdentifiedClip identified,
                                 std::vector<LanguageRun> runs, std::vector<TimedWord> prefix, TokenSink sink);

/// The model that takes a run.
Async<Route> route_of(ModelRouter& router, const LanguageRun& run, const ClipContext& context);

}  // namespace vinostream
