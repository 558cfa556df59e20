#include "text/prompt.hpp"

#include <stdexcept>

namespace vinostream {

bool is_chat(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
             const GenerationConfig& config) {
    const auto* message = std::get_if<Message>(&prompt);
    if (std::holds_alternative<std::vector<Token>>(prompt) || (message && !message->tokens.empty())) return false;
    return config.apply_chat_template && (chat_template || tokenizer.has_chat_template());
}

std::vector<Token> encode_prompt(const Tokenizer& tokenizer, const ChatTemplate& chat_template, const Prompt& prompt,
                                 const GenerationConfig& config,
                                 const std::function<std::string(const std::string&)>& rewrite) {
    const auto encode_as = [&](const Prompt& other) {
        return encode_prompt(tokenizer, chat_template, other, config, rewrite);
    };
    if (const auto* tokens = std::get_if<std::vector<Token>>(&prompt)) return *tokens;
    if (const auto* text = std::get_if<std::string>(&prompt)) return encode_as(Message{"user", *text});
    if (const auto* message = std::get_if<Message>(&prompt)) {
        if (!message->tokens.empty()) return message->tokens;
        if (message->content.empty()) throw std::invalid_argument("the prompt is empty");
        if (is_chat(tokenizer, chat_template, prompt, config)) return encode_as(std::vector{*message});
        return tokenizer.encode(rewrite(message->content));
    }
    const auto& messages = std::get<std::vector<Message>>(prompt);
    if (messages.empty()) throw std::invalid_argument("the prompt is empty");
    if (!config.apply_chat_template) throw std::invalid_argument("messages need apply_chat_template");
    const std::string text = chat_template ? chat_template(messages, config) : tokenizer.apply_chat_template(messages);
    return tokenizer.encode(rewrite(text), /*add_special_tokens=*/false);  // the template writes them itself
}

}  // namespace vinostream
