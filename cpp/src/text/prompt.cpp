#include "text/prompt.hpp"

#include <stdexcept>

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
        if (message.role != "system") message.content = tokenizer.escape(message.content, message.role != "assistant");
        for (std::string* text : {&message.tool_call_id, &message.name, &message.reasoning}) escape(*text);
        for (ToolCall& call : message.tool_calls)
            for (std::string* text : {&call.id, &call.name, &call.arguments}) escape(*text);
    }
    for (Tool& tool : tools)
        for (std::string* text : {&tool.description, &tool.parameters}) escape(*text);
}

/// The prompt up to the end of the last message's text.
std::string render_to_continue(const ChatTemplate& chat_template, std::vector<Message>& messages,
                               const GenerationConfig& config) {
    messages.back().content += kEndMark;
    messages.back().template_data.reset();
    const std::string text = chat_template(messages, config);
    const std::size_t end = text.rfind(kEndMark);
    if (end == text.npos)
        throw std::invalid_argument("continue_final_message: the chat template leaves that message out");
    return text.substr(0, end);
}

}  // namespace

bool is_chat(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
             const GenerationConfig& config) {
    const auto* message = std::get_if<Message>(&prompt);
    if (std::holds_alternative<std::vector<Token>>(prompt) || (message && !message->tokens.empty())) return false;
    return config.apply_chat_template && (chat_template || tokenizer.has_chat_template());
}

bool involves_tools(const Prompt& prompt, const GenerationConfig& config) {
    const auto* messages = std::get_if<std::vector<Message>>(&prompt);
    return !config.tools.empty() || (messages && has_calls(*messages));
}

ToolSupport probe_tool_support(const Tokenizer& tokenizer, const ChatTemplate& chat_template) {
    return ToolSupport::probe(or_known_template(chat_template, tokenizer), tokenizer);
}

std::vector<Token> encode_prompt(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
                                 const GenerationConfig& config,
                                 const std::function<std::string(const std::string&)>& rewrite,
                                 const ToolSupport* tool_support) {
    const auto encode_as = [&](const Prompt& other) {
        return encode_prompt(tokenizer, chat_template, other, config, rewrite, tool_support);
    };
    const bool chats = is_chat(tokenizer, chat_template, prompt, config);
    if (!chats && !config.tools.empty())
        throw std::invalid_argument(
            "tools need a chat template to present them: give text or messages to a chat model");
    const auto* given = std::get_if<std::vector<Message>>(&prompt);
    if (config.continue_final_message &&
        (!given || given->empty() || given->back().role != "assistant" || !given->back().tool_calls.empty()))
        throw std::invalid_argument("continue_final_message needs messages that end with the assistant's text");

    if (const auto* tokens = std::get_if<std::vector<Token>>(&prompt)) return *tokens;
    if (const auto* text = std::get_if<std::string>(&prompt)) return encode_as(Message{"user", *text});
    if (const auto* message = std::get_if<Message>(&prompt)) {
        if (!message->tokens.empty()) return message->tokens;
        if (message->content.empty()) throw std::invalid_argument("the prompt is empty");
        return chats ? encode_as(std::vector{*message}) : tokenizer.encode(rewrite(message->content));
    }
    if (given->empty()) throw std::invalid_argument("the prompt is empty");
    if (!config.apply_chat_template) throw std::invalid_argument("messages need apply_chat_template");

    std::vector<Message> messages = *given;
    GenerationConfig shown = config;
    escape_texts(messages, shown.tools, tokenizer);
    if (involves_tools(prompt, config))
        present_tools(messages, shown, tool_support ? *tool_support : probe_tool_support(tokenizer, chat_template));
    const ChatTemplate render = or_known_template(chat_template, tokenizer);
    return tokenizer.encode_escaped(
        rewrite(config.continue_final_message ? render_to_continue(render, messages, shown) : render(messages, shown)));
}

}  // namespace vinostream
