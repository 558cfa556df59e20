#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "constraints/constraint.hpp"
#include "decoding/logits_processor.hpp"
#include "decoding/model.hpp"
#include "engine/priority.hpp"
#include "vinostream/generation_config.hpp"

namespace vinostream {

/// What a pipeline asks of the engine.
struct RequestSpec {
    std::vector<Token> prompt;
    GenerationConfig config;
    std::shared_ptr<Conditioning> conditioning;

    /// Rules that count as part of the model: they come before the config's, and log-probabilities are taken after
    /// them. With beams they get log-probabilities, which are not normalised again.
    LogitsProcessors processors;

    /// Sees the logits that follow each prompt token from `observe_from` on, once and in order, on the engine's
    /// thread. With DoLa it sees the contrast.
    std::function<void(std::size_t position, std::span<const float> logits)> observer;
    std::size_t observe_from = 0;

    /// Computes the prompt and generates nothing.
    bool prefill_only = false;
    /// Off, every token is computed, and no block is kept for later requests.
    bool use_prefix_cache = true;
    Priority priority = Priority::interactive;
    /// Whether the reply goes on with the prompt's text, and does not start one of its own.
    bool continues_text = false;
    ReplyStructure structure;
    /// Set where nobody asked for drafts: a streamer still gets one token at a time, and can stop after any.
    bool hides_drafts = false;

    /// The most sequences that it will have at once.
    std::size_t width() const { return std::max(config.num_beams, config.num_return_sequences); }
};

}  // namespace vinostream
