#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "constraints/matcher.hpp"
#include "text/reply_parser.hpp"

namespace vinostream {

/// The grammars of a request, each at its start.
struct Grammars {
    /// Null if there is no grammar.
    std::shared_ptr<const TokenTrie> trie;
    /// The first has advanced by no tokens, and the second has not advanced: calls may open in the middle of a token.
    std::optional<Matcher> answer, calls;
    bool calls_are_required = false;
    bool answer_is_json = false;
    /// As markup. It is also there when calls are ruled out.
    std::optional<CallFormat> call_format;
    BareStrings bare_strings;
    /// A message for each schema that is enforced only in part.
    std::vector<std::string> unenforced;
};

/// A logits processor with state: it follows one sequence, and rules out the tokens that cannot come next. A fork takes
/// a copy. It hears only of picked tokens, so a rejected draft or a preemption leaves nothing to roll back.
///
/// Reasoning is free, and so is an answer that has no grammar, until a call opens in it. Where an answer with a grammar
/// and calls may both come, both grammars are followed until the text decides.
class Constraint {
public:
    /// `syntax` is null if all of the reply is its answer.
    Constraint(const Grammars& grammars, std::shared_ptr<const ReplySyntax> syntax);
    void set_end_tokens(std::vector<Token> tokens) { end_tokens_ = std::move(tokens); }

    void apply(std::span<float> logits) const;
    /// For a token that `apply` left in.
    void consume(Token token);
    /// Whether nothing more can come, so that the reply need not wait for an end token.
    bool is_complete() const;
    /// Tokens that are certain or very likely to come next.
    std::vector<Token> draft() const;

private:
    /// What all forks share.
    struct Shared {
        std::shared_ptr<const TokenTrie> trie;
        std::shared_ptr<const ReplySyntax> syntax;
        /// It has not advanced.
        std::optional<Matcher> calls;
        /// The opening tag of reasoning if it is one token, the line breaks after reasoning, and how calls start.
        std::optional<Token> reasoning_token;
        std::vector<Token> gap_tokens;
        std::vector<std::vector<Token>> openers;
    };

    bool is_in(ReplyParser::Phase phase) const { return parser_ && parser_->phase() == phase; }
    bool grammar_waits() const { return !has_begun_ && is_in(ReplyParser::Phase::reasoning); }
    bool opens_reasoning(Token token) const;
    void apply_grammars(std::span<float> logits) const;
    void rule_out_calls(std::span<float> logits) const;
    void rule_out_bad_tag_ends(std::span<float> logits) const;
    std::optional<std::vector<Token>> admitted_calls(const ReplyParser& parser) const;

    std::shared_ptr<const Shared> shared_;
    std::vector<Token> end_tokens_;
    std::optional<ReplyParser> parser_;
    /// The grammars that the text fits so far. With neither, it is free.
    std::optional<Matcher> answer_, calls_;
    /// Whether they have had a token.
    bool has_begun_ = false;
};

/// How a reply is read, and what it is held to.
struct ReplyStructure {
    std::shared_ptr<const ReplySyntax> syntax;
    std::optional<Constraint> constraint;
    bool is_json = false;
};

}  // namespace vinostream
