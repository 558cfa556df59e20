#pragma once

#include "vinostream/prompt.hpp"

namespace vinostream {

/// Without `chat_template`, C++ must know the tokenizer's. `rewrite` has the last word on the text.
std::vector<Token> encode_prompt(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
                                 const GenerationConfig& config,
                                 const std::function<std::string(const std::string&)>& rewrite = std::identity());

}  // namespace vinostream
