#include "models/speech/parakeet/search.hpp"

#include <algorithm>
#include <utility>

#include "kernels/logits.hpp"

namespace vinostream::parakeet {
namespace {

/// The log-probability that a hotword may cost. A short one gets less, since it is near to many other words.
constexpr float kCostPerByte = 1.5F, kMostCost = 15;
/// It bounds the time that a long list of hotwords takes.
constexpr std::size_t kMostTrialsAtOnePlace = 4;

}  // namespace

GreedySearch::GreedySearch(Topology topology, Tokenizer tokenizer, Hotwords hotwords, std::vector<float> biases,
                           std::span<const float> encoded, std::size_t frames)
    : topology_(std::move(topology)),
      tokenizer_(std::move(tokenizer)),
      hotwords_(std::move(hotwords)),
      biases_(std::move(biases)),
      encoded_(encoded),
      frames_(frames),
      place_{.previous = topology_.blank, .predictor = {topology_.blank}} {}

std::span<const float> GreedySearch::frame() const {
    const std::size_t width = encoded_.size() / frames_;
    return encoded_.subspan(place_.frame * width, width);
}

void GreedySearch::step(std::span<const float> logits) {
    const std::span<const float> of_tokens = logits.first(topology_.vocabulary);
    const auto best = static_cast<Token>(kernels::argmax(of_tokens));
    const bool repeats = topology_.ctc && best == place_.previous, emits = best != topology_.blank && !repeats;
    if (emits) {
        const Token own = likeliest_with_biases(of_tokens, best);
        const std::optional<Token> token = hotwords_.empty() ? own : steer(of_tokens, own);
        if (!token) return backtrack();
        emitted_.push_back({*token, of_tokens[*token] - kernels::log_sum_exp(of_tokens), place_.frame, 1});
        place_.predictor.unread = token;
    }
    place_.previous = best;
    move_on(logits.subspan(topology_.vocabulary), emits);
    if (done() && trial_ && !trial_has_succeeded()) backtrack();
    if (done()) trial_.reset();
}

void GreedySearch::move_on(std::span<const float> logits, bool emits) {
    std::size_t duration = logits.empty() ? 0 : topology_.durations[kernels::argmax(logits)];
    if (duration == 0 && (!emits || ++place_.symbols == topology_.max_symbols)) duration = 1;
    if (duration == 0) return;
    if (emits) emitted_.back().frames = duration;
    place_.frame += duration;
    place_.symbols = 0;
}

Token GreedySearch::likeliest_with_biases(std::span<const float> logits, Token best) const {
    if (std::cmp_greater_equal(best, biases_.size()) || biases_[best] == 0) return best;
    for (Token token = 0; std::cmp_less(token, std::min(logits.size(), biases_.size())); ++token)
        if (token != topology_.blank && logits[token] + biases_[token] > logits[best] + biases_[best]) best = token;
    return best;
}

std::optional<Token> GreedySearch::steer(std::span<const float> logits, Token best) {
    const std::string_view own = tokenizer_.token_bytes(best);
    if (trial_ && trial_has_succeeded() && !continues_word(own)) trial_.reset();
    std::optional<Token> token;
    if (trial_) {
        token = likeliest_after(trial_->text, logits, logits[best] - (kMostCost - trial_->cost));
        if (!token) return std::nullopt;
    } else {
        if (own.starts_with(' ') && failed_openings_.size() < kMostTrialsAtOnePlace)
            token = likeliest_after("", logits, logits[best] - kMostCost);
        std::vector<Token> openings = std::exchange(failed_openings_, {});
        if (!token) return best;
        openings.push_back(*token);
        trial_ = {place_, emitted_.size(), std::move(openings)};
    }
    trial_->text += fold(tokenizer_.token_bytes(*token));
    trial_->cost += logits[best] - logits[*token];
    return token;
}

std::optional<Token> GreedySearch::likeliest_after(const std::string& text, std::span<const float> logits,
                                                   float least) const {
    std::optional<Token> found;
    for (Token token = 0; std::cmp_less(token, logits.size()); ++token) {
        if (!(logits[token] > least) || token == topology_.blank || std::ranges::count(failed_openings_, token))
            continue;
        const std::string_view bytes = tokenizer_.token_bytes(token);
        if (bytes.empty() || !hotwords_.has_one_starting(text + fold(bytes))) continue;
        found = token;
        least = logits[token];
    }
    return found;
}

bool GreedySearch::trial_has_succeeded() const {
    return hotwords_.has(trial_->text) && trial_->cost <= kCostPerByte * static_cast<float>(trial_->text.size() - 1);
}

void GreedySearch::backtrack() {
    place_ = std::move(trial_->start);
    emitted_.resize(trial_->emitted);
    failed_openings_ = std::move(trial_->openings);
    trial_.reset();
}

}  // namespace vinostream::parakeet
