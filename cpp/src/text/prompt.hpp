#pragma once

#include "text/tool_prompt.hpp"
#include "vinostream/prompt.hpp"

namespace vinostream {

/// The one way from a prompt to its tokens. Any thread may use it.
class PromptEncoder {
public:
    using Rewrite = std::function<std::string(const std::string&)>;

    /// Without `chat_template`, C++ must know the tokenizer's.
    PromptEncoder(const Tokenizer& tokenizer, const ChatTemplate& chat_template);

    /// Whether the prompt is a chat, which goes through the template.
    bool is_chat(const Prompt& prompt, const GenerationConfig& config) const;
    /// Nothing unless the prompt or the config has to do with tools.
    std::optional<CallFormat> call_format(const Prompt& prompt, const GenerationConfig& config) const;
    /// `expand` has the last word on the text.
    std::vector<Token> encode(const Prompt& prompt, const GenerationConfig& config,
                              const Rewrite& expand = std::identity()) const;

private:
    std::string render(std::vector<Message> messages, GenerationConfig config) const;

    const Tokenizer tokenizer_;
    const bool has_template_;
    const ChatTemplate chat_template_;
    const TemplateProbe probe_;
};

}  // namespace vinostream
