#pragma once

#include <array>
#include <string>
#include <string_view>

#include "vinostream/tokenizer.hpp"

// Markup is what a model writes around its reasoning and its calls. It may hold special tokens, which no text can stand
// for. So in the bytes that parsers and grammars see, a special token is its id between two bytes that UTF-8 never has.
namespace vinostream::markup {

inline constexpr char kTokenStart = '\xFF', kTokenEnd = '\xFE';

/// The tags of all families. One tokenizer has a tag as a special token, another as a plain token, a third not at all.
inline constexpr auto kTags = std::to_array<std::string_view>(
    {"<think>", "</think>", "[THINK]", "[/THINK]", "<|channel>", "<channel|>", "<tool_call>", "</tool_call>",
     "<tool_response>", "</tool_response>", "<|python_tag|>", "[TOOL_CALLS]", "[ARGS]", "<|tool_call>", "<tool_call|>",
     "<|\"|>", "<|tool_call_start|>", "<|tool_call_end|>"});

std::string of_token(const Tokenizer& tokenizer, Token token);
/// `text`, with those of its tags replaced that are special tokens.
std::string of_text(const Tokenizer& tokenizer, std::string_view text);
/// Takes the special token off the front of `bytes`, which starts with one.
Token take_token(std::string_view& bytes);
std::string without_tokens(std::string_view bytes);

/// The length of the longest end of `bytes` that starts `tag` and is not all of it.
std::size_t partial_match(std::string_view bytes, std::string_view tag);
std::string json_string(std::string_view text);

}  // namespace vinostream::markup
