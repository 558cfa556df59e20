#pragma once

#include "text/tool_prompt.hpp"
#include "vinostream/prompt.hpp"

namespace vinostream {

/// Whether the prompt is a chat, which goes through the template.
bool is_chat(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
             const GenerationConfig& config);

/// Whether the prompt or the config has to do with tools.
bool involves_tools(const Prompt& prompt, const GenerationConfig& config);
ToolSupport probe_tool_support(const Tokenizer& tokenizer, const ChatTemplate& chat_template);

/// Without `chat_template`, C++ must know the tokenizer's. `rewrite` has the last word on the text. Without
/// `tool_support`, the template is probed if need be.
std::vector<Token> encode_prompt(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
                                 const GenerationConfig& config,
                                 const std::function<std::string(const std::string&)>& rewrite = std::identity(),
                                 const ToolSupport* tool_support = nullptr);

}  // namespace vinostream
