#pragma once

#include <memory>
#include <span>
#include <vector>

#include "decoding/logits_processor.hpp"
#include "decoding/token_picker.hpp"

namespace vinostream {

struct Choice {
    Token token = 0;
    /// The model's own.
    float log_prob = 0;
    /// What it adds to its sequence's score. For a beam, that is after the penalties.
    float gain = 0;
    TopLogProbs alternatives;

    void append_to(GenerationOutput& output) const;
};

/// The way from a row of logits to a token: the model's own rules, DoLa, the config's penalties, the sequence's
/// constraint, then the picker. It changes the rows that it is given.
class Sampler {
public:
    Sampler(const GenerationConfig& config, LogitsProcessors model_rules);

    /// `early` is empty without DoLa. Throws if the rules leave no token.
    Choice choose(const History& history, std::size_t sequence, std::span<float> logits,
                  std::span<const std::span<float>> early) const;
    /// The best `count` ways for a beam to go on.
    std::vector<Choice> shortlist(const History& history, std::span<float> logits, std::size_t count) const;

private:
    std::span<const float> penalised(const History& history, std::span<const float> logits) const;

    LogitsProcessors model_rules_;
    LogitsProcessors penalties_;
    std::unique_ptr<TokenPicker> picker_;
    std::uint64_t seed_;
    std::size_t alternatives_;
    double dola_relative_top_;
};

[[noreturn]] void throw_no_token_left();

}  // namespace vinostream
