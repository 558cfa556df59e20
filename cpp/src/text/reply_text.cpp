#include "text/reply_text.hpp"

#include <algorithm>
#include <utility>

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

/// Where the longest end of `text` starts that is also the start of `stop`.
std::size_t start_of_partial_match(std::string_view text, std::string_view stop) {
    std::size_t start = text.size() - std::min(text.size(), stop.size() - 1);
    while (!stop.starts_with(text.substr(start))) ++start;
    return start;
}

}  // namespace

ReplyText::ReplyText(ReplyFormat format) : format_(std::move(format)), at_start_(!format_.continues_text) {}

std::string ReplyText::push(Token token) {
    if (stopped_ || format_.tokenizer.is_special(token)) return {};
    std::string_view bytes = format_.tokenizer.token_bytes(token);
    if (!bytes.empty() && std::exchange(at_start_, false) && format_.tokenizer.strips_leading_space() &&
        bytes[0] == ' ')
        bytes.remove_prefix(1);
    incomplete_ += bytes;
    withheld_ += take_characters(incomplete_);
    return release(false);
}

std::string ReplyText::flush() {
    if (stopped_) return {};
    withheld_ += utf8::repair(std::exchange(incomplete_, {}));
    return release(true);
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
            cut = std::min(cut, start_of_partial_match(withheld_, stop));
    std::string text = withheld_.substr(0, cut);
    withheld_.erase(0, cut);
    return text;
}

std::string text_of(const ReplyFormat& format, std::span<const Token> tokens) {
    ReplyText reply(format);
    std::string text;
    for (const Token token : tokens) text += reply.push(token);
    return text + reply.flush();
}

std::size_t tokens_covering(const ReplyFormat& format, std::span<const Token> tokens, std::string_view text) {
    ReplyText reply({.tokenizer = format.tokenizer, .continues_text = format.continues_text});
    std::size_t count = 0;
    for (; count < tokens.size() && !text.empty(); ++count) {
        // A last U+FFFD is covered by its broken bytes, even if it took the next token to show that they were broken.
        if (text == utf8::kReplacement && ReplyText(reply).flush() == text) break;
        text.remove_prefix(std::min(text.size(), reply.push(tokens[count]).size()));
    }
    return count;
}

}  // namespace vinostream
