#include "constraints/constraint.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "text/markup.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

using Phase = ReplyParser::Phase;
constexpr float kNever = -std::numeric_limits<float>::infinity();

void apply_mask(std::span<const std::uint32_t> mask, std::span<float> logits) {
    for (std::size_t first = 0; first < logits.size(); first += 32) {
        const std::span<float> run = logits.subspan(first, std::min<std::size_t>(32, logits.size() - first));
        if (mask[first / 32] == 0)
            std::ranges::fill(run, kNever);
        else
            for (std::uint32_t out = ~mask[first / 32]; out && std::cmp_less(std::countr_zero(out), run.size());
                 out &= out - 1)
                run[std::countr_zero(out)] = kNever;
    }
}

std::vector<Token> tokens_of_tag(const Tokenizer& tokenizer, std::string_view tag) {
    if (tag[0] == markup::kTokenStart) return {markup::take_token(tag)};
    if (const std::optional<Token> token = tokenizer.find_token(tag)) return {*token};
    return tokenizer.encode(tag, false);
}

}  // namespace

Constraint::Constraint(const Grammars& grammars, std::shared_ptr<const ReplySyntax> syntax) {
    Shared shared{grammars.trie, std::move(syntax), grammars.calls};
    if (!grammars.calls_are_required) answer_ = grammars.answer;
    if (grammars.calls_are_required || answer_) calls_ = grammars.calls;
    if (calls_) calls_->advance({});

    if (shared.syntax) {
        const Tokenizer& tokenizer = shared.syntax->tokenizer;
        parser_.emplace(shared.syntax);
        if (const auto& reasoning = shared.syntax->reasoning; reasoning && shared.trie) {
            if (const auto open = tokens_of_tag(tokenizer, reasoning->open); open.size() == 1)
                shared.reasoning_token = open[0];
            for (const char* gap : {"\n", "\n\n"})
                if (const auto tokens = shared.trie->encode(gap); tokens.size() == 1)
                    shared.gap_tokens.push_back(tokens[0]);
        }
        if (shared.syntax->calls && !shared.calls)
            for (const std::string& opener : shared.syntax->calls->openers)
                shared.openers.push_back(tokens_of_tag(tokenizer, opener));
    }
    shared_ = std::make_shared<Shared>(std::move(shared));
}

bool Constraint::opens_reasoning(Token token) const {
    // A grammar that asks for the tag describes the reasoning too.
    const bool is_forced = answer_ && !answer_->forced().empty() && answer_->forced()[0] == token;
    return !has_begun_ && is_in(Phase::start) && token == shared_->reasoning_token && !is_forced;
}

void Constraint::apply(std::span<float> logits) const {
    if (answer_ || calls_) {
        if (grammar_waits())
            for (const Token token : end_tokens_) logits[token] = kNever;
        else
            apply_grammars(logits);
    }
    if (!parser_) return;
    rule_out_calls(logits);
    rule_out_bad_tag_ends(logits);
}

void Constraint::apply_grammars(std::span<float> logits) const {
    std::vector<std::uint32_t> mask((logits.size() + 31) / 32);
    const auto set = [&](Token token, bool is_allowed) {
        if (std::cmp_greater_equal(token, logits.size())) return;
        const std::uint32_t bit = 1U << token % 32;
        mask[token / 32] = is_allowed ? mask[token / 32] | bit : mask[token / 32] & ~bit;
    };
    if (answer_) answer_->add_allowed(mask);
    if (calls_) calls_->add_allowed(mask);
    for (const Token token : end_tokens_) set(token, (answer_ && answer_->may_end()) || (calls_ && calls_->may_end()));
    if (const std::optional<Token> token = shared_->reasoning_token; token && opens_reasoning(*token))
        set(*token, true);
    for (const Token token : shared_->gap_tokens)
        if (!has_begun_ && parser_->skips(token)) set(token, true);
    apply_mask(mask, logits);
}

/// Where no call may be made. A tag of several tokens is also kept from starting an answer, or its start would be text.
void Constraint::rule_out_calls(std::span<float> logits) const {
    if (answer_) return;
    for (const std::vector<Token>& opener : shared_->openers)
        if ((opener.size() == 1 || parser_->is_at_start_of_answer()) && std::cmp_less(opener[0], logits.size()))
            logits[opener[0]] = kNever;
}

/// A token may finish a tag and go on, as ">[" does. No mask has judged the rest of it, since its grammar starts there.
void Constraint::rule_out_bad_tag_ends(std::span<float> logits) const {
    const Tokenizer& tokenizer = shared_->syntax->tokenizer;
    for (const std::string_view rest : parser_->unfinished_tags()) {
        for (Token token = 0; std::cmp_less(token, logits.size()); ++token) {
            if (logits[token] == kNever || !tokenizer.token_bytes(token).starts_with(rest)) continue;
            ReplyParser trial = *parser_;
            trial.push(token);
            const bool escapes_grammar = grammar_waits() && (answer_ || calls_) && trial.phase() > Phase::gap;
            if (escapes_grammar || (trial.phase() == Phase::calls && !admitted_calls(trial))) logits[token] = kNever;
        }
    }
}

/// The tokens that bring the grammar of calls to where a parser is that has just seen them open.
std::optional<std::vector<Token>> Constraint::admitted_calls(const ReplyParser& parser) const {
    if (!shared_->calls) return std::nullopt;
    const std::optional<std::vector<Token>> tokens = shared_->trie->spell(parser.unread());
    return tokens && shared_->calls->admits(*tokens) ? tokens : std::nullopt;
}

void Constraint::consume(Token token) {
    const bool had_calls = is_in(Phase::calls);
    const bool is_aside =
        grammar_waits() || opens_reasoning(token) || (!has_begun_ && parser_ && parser_->skips(token));
    if (parser_ && !had_calls) {
        parser_->push(token);
        parser_->parts = {};
    }
    if (!is_aside) {
        for (std::optional<Matcher>* matcher : {&answer_, &calls_}) {
            if (*matcher && !(*matcher)->allows(token)) matcher->reset();
            if (!*matcher) continue;
            (*matcher)->advance({&token, 1});
            has_begun_ = true;
        }
    }
    if (had_calls || !is_in(Phase::calls)) return;

    answer_.reset();
    has_begun_ = true;
    if (calls_) return;
    const std::optional<std::vector<Token>> tokens = admitted_calls(*parser_);
    if (!tokens) throw Error("the model opened a call in a way that its format does not allow");
    calls_ = shared_->calls;
    calls_->advance(*tokens);
}

bool Constraint::is_complete() const {
    return has_begun_ && (!answer_ || answer_->must_end()) && (!calls_ || calls_->must_end());
}

std::vector<Token> Constraint::draft() const {
    if (grammar_waits() || answer_.has_value() == calls_.has_value()) return {};
    return (answer_ ? *answer_ : *calls_).draft();
}

}  // namespace vinostream
