#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "constraints/constraint.hpp"
#include "decoding/sampler.hpp"
#include "text/reply_text.hpp"

namespace vinostream {

/// Follows one sequence and says where it ends, and with a constraint how it may go on. A fork takes a copy.
class StopCheck {
public:
    StopCheck(std::vector<Token> end_tokens, const ReplyFormat& format, std::size_t max_length,
              std::optional<Constraint> constraint = {})
        : end_tokens_(std::move(end_tokens)), left_(max_length), constraint_(std::move(constraint)) {
        if (!format.stop_strings.empty()) text_.emplace(format);
    }

    /// Adds `choice` to `output`, and sets the finish reason if it is the last. An end token counts only in the score.
    void extend(GenerationOutput& output, const Choice& choice) {
        output.score += choice.gain;
        if (std::ranges::find(end_tokens_, choice.token) != end_tokens_.end()) {
            output.finish_reason = GenerationFinishReason::STOP;
            return;
        }
        choice.append_to(output);
        if (--left_ == 0) output.finish_reason = GenerationFinishReason::LENGTH;
        if (constraint_) constraint_->consume(choice.token);
        if (constraint_ && constraint_->is_complete()) output.finish_reason = GenerationFinishReason::STOP;
        if (!text_) return;
        text_->push(choice.token);
        if (text_->stopped()) output.finish_reason = GenerationFinishReason::STOP;
    }

    const Constraint* constraint() const { return constraint_ ? &*constraint_ : nullptr; }
    std::size_t tokens_left() const { return left_; }
    std::size_t end_token_count() const { return end_tokens_.size(); }

private:
    std::vector<Token> end_tokens_;
    std::size_t left_;
    std::optional<Constraint> constraint_;
    std::optional<ReplyText> text_;
};

}  // namespace vinostream
