#pragma once

#include <memory>
#include <optional>
#include <span>

#include "decoding/random.hpp"
#include "vinostream/generation_config.hpp"
#include "vinostream/generation_result.hpp"

namespace vinostream {

/// Picks the next token from processed logits.
class TokenPicker {
public:
    virtual ~TokenPicker() = default;

    /// Gives nothing if no logit is a finite number.
    virtual std::optional<Token> pick(std::span<const float> logits, Random random) const = 0;
};

/// Greedy or sampling, as `config` says.
std::unique_ptr<TokenPicker> make_picker(const GenerationConfig& config);

/// The `count` largest values that are not ruled out, best first. Of equals, the lower token comes first.
TopLogProbs largest(std::span<const float> values, std::size_t count);

}  // namespace vinostream
