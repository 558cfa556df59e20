#pragma once

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "vinostream/generation_config.hpp"

namespace vinostream {

class Constraint;

inline constexpr float kRuledOut = -std::numeric_limits<float>::infinity();

/// The tokens of a sequence before the one that is being chosen.
struct History {
    std::span<const Token> tokens;
    std::size_t prompt_size = 0;
    /// The sequence's own, which has followed these tokens. Null if it has none.
    const Constraint* constraint = nullptr;

    std::span<const Token> generated() const { return tokens.subspan(prompt_size); }
};

/// A rule that changes the logits before a token is picked. It runs on the engine's thread. All the sequences of a
/// request share it, and beams fork, so it decides from the history alone.
class LogitsProcessor {
public:
    virtual ~LogitsProcessor() = default;

    virtual void apply(const History& history, std::span<float> logits) = 0;
};

using LogitsProcessors = std::vector<std::shared_ptr<LogitsProcessor>>;

/// The biases, penalties and bans that `config` asks for, in the order of `transformers`.
LogitsProcessors make_penalties(const GenerationConfig& config);

/// The tokens that end a reply.
std::vector<Token> end_tokens(const GenerationConfig& config);

}  // namespace vinostream
