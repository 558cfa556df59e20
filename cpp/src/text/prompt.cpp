#include "text/prompt.hpp"

#include <algorithm>
#include <stdexcept>

#include "text/chat_shape.hpp"

namespace vinostream {
namespace {

/// Put at the end of a message, it shows where that is in the prompt.
constexpr std::string_view kEndMark = "\xEF\xB7\x91";  // U+FDD1, a noncharacter

ChatTemplate or_known_template(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
    if (chat_template) return chat_template;
    return [tokenizer](const std::vector<Message>& messages, const GenerationConfig&) {
        return tokenizer.apply_chat_template(messages);
    };
}

/// Only the program's own system message may spell special tokens. Templates look for tags in a reply, so those stay.
void escape_texts(std::vector<Message>& messages, std::vector<Tool>& tools, const Tokenizer& tokenizer) {
    const auto escape = [&](std::string& text) { text = tokenizer.escape(text); };
    for (Message& message : messages) {
        if (message.role == "developer") message.role = "system";
        if (message.role != "system") message.content = tokenizer.escape(message.content, message.role != "assistant");
        for (std::string* text : {&message.tool_call_id, &message.name, &message.reasoning}) escape(*text);
        for (ToolCall& call : message.tool_calls)
            for (std::string* text : {&call.id, &call.name, &call.arguments}) escape(*text);
    }
    for (Tool& tool : tools)
        for (std::string* text : {&tool.description, &tool.parameters}) escape(*text);
}

bool involves_tools(std::span<const Message> messages, const GenerationConfig& config) {
    return !config.tools.empty() || has_calls(messages) || std::ranges::count(messages, "tool", &Message::role) > 0;
}

}  // namespace

PromptEncoder::PromptEncoder(const Tokenizer& tokenizer, const ChatTemplate& chat_template)
    : tokenizer_(tokenizer),
      has_template_(chat_template || tokenizer.has_chat_template()),
      chat_template_(or_known_template(chat_template, tokenizer)),
      probe_(chat_template_) {}

bool PromptEncoder::is_chat(const Prompt& prompt, const GenerationConfig& config) const {
    const auto* message = std::get_if<Message>(&prompt);
    if (std::holds_alternative<std::vector<Token>>(prompt) || (message && !message->tokens.empty())) return false;
    return config.apply_chat_template && has_template_;
}

std::optional<CallFormat> PromptEncoder::call_format(const Prompt& prompt, const GenerationConfig& config) const {
    const auto* messages = std::get_if<std::vector<Message>>(&prompt);
    if (!involves_tools(messages ? std::span(*messages) : std::span<const Message>(), config)) return std::nullopt;
    return call_format_of(probe_, tokenizer_);
}

std::vector<Token> PromptEncoder::encode(const Prompt& prompt, const GenerationConfig& config,
                                         const Rewrite& expand) const {
    const bool chats = is_chat(prompt, config);
    if (!chats && !config.tools.empty())
        throw std::invalid_argument(
            "tools need a chat template to present them: give text or messages to a chat model");
    const auto* given = std::get_if<std::vector<Message>>(&prompt);
    if (config.continue_final_message &&
        (!given || given->empty() || given->back().role != "assistant" || !given->back().tool_calls.empty()))
        throw std::invalid_argument("continue_final_message needs messages that end with the assistant's text");

    if (const auto* tokens = std::get_if<std::vector<Token>>(&prompt)) return *tokens;
    if (const auto* text = std::get_if<std::string>(&prompt)) return encode(Message{"user", *text}, config, expand);
    if (const auto* message = std::get_if<Message>(&prompt)) {
        if (!message->tokens.empty()) return message->tokens;
        if (message->content.empty()) throw std::invalid_argument("the prompt is empty");
        return chats ? encode(std::vector{*message}, config, expand) : tokenizer_.encode(expand(message->content));
    }
    if (given->empty()) throw std::invalid_argument("the prompt is empty");
    if (!config.apply_chat_template) throw std::invalid_argument("messages need apply_chat_template");
    return tokenizer_.encode_escaped(expand(render(*given, config)));
}

std::string PromptEncoder::render(std::vector<Message> messages, GenerationConfig config) const {
    const bool with_tools = involves_tools(messages, config), continues = config.continue_final_message;
    escape_texts(messages, config.tools, tokenizer_);
    if (continues) rewrite(messages.back(), messages.back().content + std::string(kEndMark));
    if (with_tools) present_tools(messages, config, probe_, tokenizer_);
    shape_chat(messages, probe_, with_tools, continues);

    std::string text = chat_template_(messages, config);
    if (!continues) return text;
    const std::size_t end = text.rfind(kEndMark);
    if (end == text.npos)
        throw std::invalid_argument("continue_final_message: the chat template leaves that message out");
    return text.substr(0, end);
}

}  // namespace vinostream
