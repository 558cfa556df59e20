#include "decoding/sampler.hpp"

#include <random>

#include "constraints/constraint.hpp"
#include "decoding/dola.hpp"
#include "kernels/logits.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

std::uint64_t seed_of(const GenerationConfig& config) {
    if (config.rng_seed || !config.do_sample) return config.rng_seed.value_or(0);
    std::random_device device;
    return std::uint64_t{device()} << 32 | device();
}

}  // namespace

void Choice::append_to(GenerationOutput& output) const {
    output.tokens.push_back(token);
    output.log_probs.push_back(log_prob);
    if (!alternatives.empty()) output.top_log_probs.push_back(alternatives);
}

Sampler::Sampler(const GenerationConfig& config, LogitsProcessors model_rules)
    : model_rules_(std::move(model_rules)),
      penalties_(make_penalties(config)),
      picker_(make_picker(config)),
      seed_(seed_of(config)),
      alternatives_(config.logprobs),
      dola_relative_top_(config.dola_relative_top) {}

Choice Sampler::choose(const History& history, std::size_t sequence, std::span<float> logits,
                       std::span<const std::span<float>> early) const {
    for (const auto& rule : model_rules_) rule->apply(history, logits);

    const Random random(seed_, sequence, history.generated().size());
    std::optional<Token> token;
    if (!early.empty())
        token = picker_->pick(penalised(history, dola_contrast(logits, early, dola_relative_top_)), random);
    // DoLa leaves few tokens. If the penalties ban them all, the plain logits decide.
    if (!token) token = picker_->pick(penalised(history, logits), random);
    if (!token) throw_no_token_left();

    const float log_sum = kernels::log_sum_exp(logits);
    Choice choice{*token, logits[*token] - log_sum, logits[*token] - log_sum, largest(logits, alternatives_)};
    for (auto& [other, log_prob] : choice.alternatives) log_prob -= log_sum;
    return choice;
}

std::vector<Choice> Sampler::shortlist(const History& history, std::span<float> logits, std::size_t count) const {
    const float log_sum = kernels::log_sum_exp(logits);
    for (float& logit : logits) logit -= log_sum;
    for (const auto& rule : model_rules_) rule->apply(history, logits);

    const TopLogProbs alternatives = largest(logits, alternatives_);
    std::vector<Choice> choices;
    for (const auto& [token, gain] : largest(penalised(history, logits), count))
        choices.push_back({token, logits[token], gain, alternatives});
    return choices;
}

std::span<const float> Sampler::penalised(const History& history, std::span<const float> logits) const {
    if (penalties_.empty() && !history.constraint) return logits;
    thread_local std::vector<float> copy;  // log-probabilities are still to be taken from the original
    copy.assign(logits.begin(), logits.end());
    for (const auto& penalty : penalties_) penalty->apply(history, copy);
    if (history.constraint) history.constraint->apply(copy);
    return copy;
}

void throw_no_token_left() {
    throw Error("no token can come next: the options rule them all out, or the model's logits are not finite");
}

}  // namespace vinostream
