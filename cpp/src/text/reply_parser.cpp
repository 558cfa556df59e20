#include "text/reply_parser.hpp"

#include <algorithm>

#include "text/markup.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kBlank = " \t\r\n";
constexpr std::size_t kMostGapTokens = 2;

std::size_t leading(std::string_view text, std::string_view bytes) {
    return std::min(text.find_first_not_of(bytes), text.size());
}

}  // namespace

ReasoningTags ReasoningTags::of(const Tokenizer& tokenizer) {
    ReasoningTags tags{"<think>", "</think>"};
    if (tokenizer.find_token("[THINK]")) tags = {"[THINK]", "[/THINK]"};
    if (tokenizer.find_token("<|channel>")) tags = {"<|channel>", "<channel|>", "thought\n"};
    return {markup::of_text(tokenizer, tags.open), markup::of_text(tokenizer, tags.close), tags.label};
}

ReplyParser::ReplyParser(std::shared_ptr<const ReplySyntax> syntax)
    : syntax_(std::move(syntax)),
      phase_(!syntax_->reasoning            ? Phase::answer
             : syntax_->starts_in_reasoning ? Phase::reasoning
                                            : Phase::start) {}

bool ReplyParser::skips(Token token) const {
    const std::string_view bytes = syntax_->tokenizer.token_bytes(token);
    return phase_ == Phase::gap && gap_tokens_ < kMostGapTokens && !bytes.empty() &&
           leading(bytes, "\n") == bytes.size();
}

void ReplyParser::push(Token token) {
    if (skips(token)) {
        ++gap_tokens_;
        return;
    }
    if (phase_ == Phase::gap) phase_ = Phase::answer;
    pending_ += markup::of_token(syntax_->tokenizer, token);
    if (phase_ == Phase::start) read_start();
    if (phase_ == Phase::reasoning) read_reasoning();
    if (phase_ == Phase::answer) read_answer();
    if (phase_ == Phase::calls) read_calls();
}

void ReplyParser::read_start() {
    const std::string& open = syntax_->reasoning->open;
    const std::size_t blank = leading(pending_, kBlank);
    const std::string_view rest = std::string_view(pending_).substr(blank);
    if (rest.starts_with(open)) {
        pending_.erase(0, blank + open.size());
        phase_ = Phase::reasoning;
        expects_label_ = true;
    } else if (!open.starts_with(rest)) {
        phase_ = Phase::answer;
    }
}

void ReplyParser::read_reasoning() {
    const ReasoningTags& tags = *syntax_->reasoning;
    ++parts.reasoning_tokens;
    if (expects_label_ && pending_.starts_with(tags.label))
        pending_.erase(0, tags.label.size());
    else if (expects_label_ && tags.label.starts_with(pending_))
        return;
    expects_label_ = false;
    if (!has_reasoned_) pending_.erase(0, leading(pending_, "\n"));

    const std::size_t close = pending_.find(tags.close);
    release(std::min(close, start_of_partial_tag()), true);
    if (close == pending_.npos) return;
    pending_.erase(0, pending_.find(tags.close) + tags.close.size());
    pending_.erase(0, leading(pending_, "\n"));
    phase_ = pending_.empty() ? Phase::gap : Phase::answer;
}

void ReplyParser::read_answer() {
    for (const std::string& tag : syntax_->stray_tags)
        if (const std::size_t at = pending_.find(tag); at != pending_.npos) pending_.erase(at, tag.size());

    const std::vector<std::string_view> openers = awaited_tags();
    const bool only_at_start = !openers.empty() && syntax_->calls->opens_only_at_start;
    std::size_t open = pending_.npos;
    for (const std::string_view opener : openers) open = std::min(open, pending_.find(opener));
    if (open == pending_.npos || (only_at_start && open != leading(pending_, kBlank))) {
        const std::size_t certain = start_of_partial_tag();
        release(certain, !openers.empty() && (!only_at_start || certain <= leading(pending_, kBlank)));
        return;
    }
    release(open, true);
    pending_.erase(0, leading(pending_, kBlank));
    phase_ = Phase::calls;
}

void ReplyParser::read_calls() {
    std::string_view rest = pending_;
    while (auto call = take_call(rest, !has_called_, *syntax_->calls, syntax_->bare_strings)) {
        parts.calls.push_back(*std::move(call));
        has_called_ = true;
    }
    pending_.erase(0, pending_.size() - rest.size());
}

void ReplyParser::flush(bool is_whole) {
    const std::size_t partial = is_whole ? pending_.size() : start_of_partial_tag();
    if (phase_ != Phase::calls && !expects_label_)
        release(partial, partial < pending_.size() || phase_ == Phase::reasoning);
    pending_.clear();
}

std::vector<std::string_view> ReplyParser::awaited_tags() const {
    if (phase_ == Phase::reasoning) return {syntax_->reasoning->close};
    std::vector<std::string_view> tags;
    if (const auto& calls = syntax_->calls; calls && phase_ != Phase::calls)
        if (!calls->opens_only_at_start || !has_answered_) tags.assign(calls->openers.begin(), calls->openers.end());
    if (phase_ == Phase::start) tags.emplace_back(syntax_->reasoning->open);
    return tags;
}

std::vector<std::string_view> ReplyParser::unfinished_tags() const {
    std::vector<std::string_view> rests;
    for (const std::string_view tag : awaited_tags())
        if (const std::size_t length = markup::partial_match(pending_, tag)) rests.push_back(tag.substr(length));
    return rests;
}

std::size_t ReplyParser::start_of_partial_tag() const {
    std::size_t length = 0;
    for (const std::string_view tag : awaited_tags()) length = std::max(length, markup::partial_match(pending_, tag));
    if (phase_ == Phase::reasoning) return pending_.size() - length;
    if (syntax_->calls && syntax_->calls->opens_only_at_start && pending_.size() - length > leading(pending_, kBlank))
        length = 0;
    for (const std::string& tag : syntax_->stray_tags) length = std::max(length, markup::partial_match(pending_, tag));
    return pending_.size() - length;
}

void ReplyParser::release(std::size_t size, bool withhold_space) {
    std::string_view bytes = std::string_view(pending_).substr(0, size);
    if (withhold_space) bytes = bytes.substr(0, bytes.find_last_not_of(kBlank) + 1);
    const std::string text = markup::without_tokens(bytes);
    const bool is_reasoning = phase_ == Phase::reasoning;
    (is_reasoning ? parts.reasoning : parts.answer) += text;
    (is_reasoning ? has_reasoned_ : has_answered_) |= !text.empty();
    pending_.erase(0, bytes.size());
}

}  // namespace vinostream
