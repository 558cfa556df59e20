#include "text/reply_text.hpp"

#include <algorithm>
#include <utility>

#include "text/markup.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

/// Removes the characters from the front of `bytes`, and leaves only the start of one that may yet be completed.
std::string take_characters(std::string& bytes) {
    std::string text;
    std::string_view rest = bytes;
    while (!rest.empty()) {
        const utf8::Character character = utf8::read(rest);
        if (character.status == utf8::Status::incomplete) break;
        text += character.status == utf8::Status::valid ? rest.substr(0, character.size) : utf8::kReplacement;
        rest.remove_prefix(character.size);
    }
    bytes.erase(0, bytes.size() - rest.size());
    return text;
}

}  // namespace

ReplyText::ReplyText(ReplyFormat format) : format_(std::move(format)), at_start_(!format_.continues_text) {
    if (format_.syntax) parser_.emplace(format_.syntax);
}

std::string ReplyText::push(Token token) {
    if (stopped_) return {};
    if (parser_) {
        parser_->push(token);
        add(std::exchange(parser_->parts.answer, {}));
    } else if (!format_.tokenizer.is_special(token)) {
        add(format_.tokenizer.token_bytes(token));
    }
    return release(false);
}

std::string ReplyText::flush(bool is_whole) {
    if (stopped_) return {};
    if (parser_) {
        parser_->flush(is_whole);
        add(std::exchange(parser_->parts.answer, {}));
        parser_->parts.reasoning = utf8::repair(parser_->parts.reasoning);
    }
    withheld_ += utf8::repair(std::exchange(incomplete_, {}));
    return release(true);
}

void ReplyText::take_parts(GenerationOutput& output) {
    if (!parser_) return;
    output.reasoning += take_characters(parser_->parts.reasoning);
    output.num_reasoning_tokens += std::exchange(parser_->parts.reasoning_tokens, 0);
    for (ToolCall& call : std::exchange(parser_->parts.calls, {})) output.tool_calls.push_back(std::move(call));
}

void ReplyText::add(std::string_view bytes) {
    if (!bytes.empty() && std::exchange(at_start_, false) && format_.tokenizer.strips_leading_space() &&
        bytes[0] == ' ')
        bytes.remove_prefix(1);
    incomplete_ += bytes;
    withheld_ += take_characters(incomplete_);
}

std::string ReplyText::release(bool at_end) {
    // No stop string can start in text that was released, so only what is withheld needs a search.
    std::size_t cut = std::string::npos;
    for (const std::string& stop : format_.stop_strings)
        if (const std::size_t start = withheld_.find(stop); start != std::string::npos)
            cut = std::min(cut, format_.include_stop_string ? start + stop.size() : start);
    stopped_ = cut != std::string::npos;

    if (!stopped_ && !at_end)
        for (const std::string& stop : format_.stop_strings)
            cut = std::min(cut, withheld_.size() - markup::partial_match(withheld_, stop));
    std::string text = withheld_.substr(0, cut);
    withheld_.erase(0, cut);
    return text;
}

std::size_t tokens_covering(const ReplyFormat& format, std::span<const Token> tokens, std::string_view text) {
    ReplyText reply({.tokenizer = format.tokenizer, .continues_text = format.continues_text, .syntax = format.syntax});
    std::size_t count = 0;
    for (; count < tokens.size() && !text.empty(); ++count) {
        // A last U+FFFD is covered by its broken bytes, even if it took the next token to show that they were broken.
        if (text == utf8::kReplacement && ReplyText(reply).flush() == text) break;
        text.remove_prefix(std::min(text.size(), reply.push(tokens[count]).size()));
    }
    return count;
}

}  // namespace vinostream
