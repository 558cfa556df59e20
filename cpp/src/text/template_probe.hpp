#pragma once

#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "vinostream/prompt.hpp"

namespace vinostream {

/// Finds out what a chat template does by trying it on short chats, each once. Any thread may use it.
///
/// A chat is spelled with a letter for each message: `s`ystem, `u`ser, `a`ssistant and `t`ool; `c` for a call, `p` for
/// two in parallel and `b` for both text and a call; `U` and `A` for messages that are empty.
class TemplateProbe {
public:
    static constexpr std::string_view kTool = "probe_tool", kArgument = "probe_argument";
    /// In the tool's schema, behind a reference.
    static constexpr std::string_view kDefinition = "probe_definition";

    explicit TemplateProbe(ChatTemplate chat_template) : chat_template_(std::move(chat_template)) {}

    /// Empty if the template refuses the chat.
    std::string prompt(std::string_view chat, bool with_tools) const;
    /// Whether each prompt has all of its chat's text in order, and then opens the assistant's turn.
    bool takes(std::initializer_list<std::string_view> chats, bool with_tools) const;
    /// The text of the message at this index.
    static std::string text(std::size_t index) { return "probe_text_" + std::to_string(index); }

private:
    bool takes_one(std::string_view chat, bool with_tools) const;

    const ChatTemplate chat_template_;
    mutable std::mutex mutex_;
    mutable std::map<std::pair<std::string, bool>, std::string> prompts_;
};

}  // namespace vinostream
