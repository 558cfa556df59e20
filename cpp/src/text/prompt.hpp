#pragma once

#include "vinostream/prompt.hpp"

namespace vinostream {

/// Whether the prompt is a chat, which goes through the template.
bool is_chat(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
             const GenerationConfig& config);

/// Without `chat_template`, C++ must know the tokenizer's. `rewrite` has the last word on the text.
std::vector<Token> encode_prompt(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
                                 const GenerationConfig& config,
                                 const std::function<std::string(const std::string&)>& rewrite = std::identity());

}  // namespace vinostream
