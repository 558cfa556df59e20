#include "decoding/logits_processor.hpp"

#include <algorithm>
#include <utility>

namespace vinostream {
namespace {

class LogitBias : public LogitsProcessor {
public:
    explicit LogitBias(const std::map<Token, double>& biases) : biases_(biases.begin(), biases.end()) {}

    void apply(const History&, std::span<float> logits) override {
        for (const auto& [token, bias] : biases_) logits[token] += bias;
    }

private:
    std::vector<std::pair<Token, float>> biases_;
};

/// Calls `visit` once for each distinct token.
template <class Visit>
void for_each_distinct(std::span<const Token> tokens, std::size_t vocabulary, Visit visit) {
    std::vector<bool> seen(vocabulary);
    for (const Token token : tokens) {
        if (!seen[token]) visit(token);
        seen[token] = true;
    }
}

/// From the CTRL paper. It counts the prompt too.
class RepetitionPenalty : public LogitsProcessor {
public:
    explicit RepetitionPenalty(double penalty) : penalty_(static_cast<float>(penalty)) {}

    void apply(const History& history, std::span<float> logits) override {
        for_each_distinct(history.tokens, logits.size(), [&](Token token) {
            logits[token] = logits[token] < 0 ? logits[token] * penalty_ : logits[token] / penalty_;
        });
    }

private:
    float penalty_;
};

/// OpenAI's formula. It counts the reply alone.
class PresenceAndFrequencyPenalty : public LogitsProcessor {
public:
    PresenceAndFrequencyPenalty(double presence, double frequency)
        : presence_(static_cast<float>(presence)), frequency_(static_cast<float>(frequency)) {}

    void apply(const History& history, std::span<float> logits) override {
        for (const Token token : history.generated()) logits[token] -= frequency_;
        for_each_distinct(history.generated(), logits.size(), [&](Token token) { logits[token] -= presence_; });
    }

private:
    float presence_, frequency_;
};

class NoRepeatedNgram : public LogitsProcessor {
public:
    explicit NoRepeatedNgram(std::size_t size) : stem_size_(size - 1) {}

    void apply(const History& history, std::span<float> logits) override {
        const std::span<const Token> tokens = history.tokens;
        for (std::size_t last = stem_size_; last < tokens.size(); ++last)
            if (std::ranges::equal(tokens.subspan(last - stem_size_, stem_size_), tokens.last(stem_size_)))
                logits[tokens[last]] = kRuledOut;
    }

private:
    std::size_t stem_size_;
};

class MinimumLength : public LogitsProcessor {
public:
    MinimumLength(std::size_t length, std::vector<Token> end_tokens)
        : length_(length), end_tokens_(std::move(end_tokens)) {}

    void apply(const History& history, std::span<float> logits) override {
        if (history.generated().size() >= length_) return;
        for (const Token token : end_tokens_) logits[token] = kRuledOut;
    }

private:
    std::size_t length_;
    std::vector<Token> end_tokens_;
};

}  // namespace

LogitsProcessors make_penalties(const GenerationConfig& config) {
    LogitsProcessors rules;
    if (!config.logit_bias.empty()) rules.emplace_back(new LogitBias(config.logit_bias));
    if (config.repetition_penalty != 1) rules.emplace_back(new RepetitionPenalty(config.repetition_penalty));
    if (config.presence_penalty != 0 || config.frequency_penalty != 0)
        rules.emplace_back(new PresenceAndFrequencyPenalty(config.presence_penalty, config.frequency_penalty));
    if (config.no_repeat_ngram_size) rules.emplace_back(new NoRepeatedNgram(config.no_repeat_ngram_size));
    if (config.min_new_tokens) rules.emplace_back(new MinimumLength(config.min_new_tokens, end_tokens(config)));
    return rules;
}

std::vector<Token> end_tokens(const GenerationConfig& config) {
    std::vector<Token> tokens = config.stop_token_ids;
    if (!config.ignore_eos) tokens.insert(tokens.end(), config.eos_token_id.begin(), config.eos_token_id.end());
    return tokens;
}

}  // namespace vinostream
