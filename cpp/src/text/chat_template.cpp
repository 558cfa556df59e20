#include "text/chat_template.hpp"

#include <cctype>

#include "text/tokenizer_file.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

/// Takes known fragments off the front of a template.
class TemplateMatcher {
public:
    explicit TemplateMatcher(std::string_view source) {
        // A line break in a Jinja string may be written out or escaped.
        for (std::size_t i = 0; i < source.size(); ++i) {
            const bool escaped_break = source.substr(i).starts_with("\\n");
            text_ += escaped_break ? '\n' : source[i];
            i += escaped_break;
        }
        if (source.ends_with('\n')) text_.pop_back();  // Jinja drops that one
    }

    bool take(std::string_view fragment) {
        if (!std::string_view(text_).substr(position_).starts_with(fragment)) return false;
        position_ += fragment.size();
        return true;
    }
    /// The rest of a string in single quotes, up to its first escape.
    std::string take_string() {
        const std::size_t start = position_;
        position_ = std::min(text_.find_first_of("'\\\r", start), text_.size());
        return text_.substr(start, position_ - start);
    }
    bool at_end() const { return position_ == text_.size(); }

private:
    std::string text_;
    std::size_t position_ = 0;
};

/// ChatML, with or without a default system turn: SmolLM2, Qwen2, Hermes and many fine-tunes.
std::optional<std::string> format_chatml(TemplateMatcher source, const std::vector<Message>& messages, bool prompt) {
    source.take("{% if not add_generation_prompt is defined %}{% set add_generation_prompt = false %}{% endif %}");
    if (!source.take("{% for message in messages %}")) return {};
    std::string default_system_turn;
    if (source.take("{% if loop.first and messages[0]['role'] != 'system' %}{{ '")) {
        default_system_turn = source.take_string();
        if (!source.take("' }}{% endif %}")) return {};
    }
    if (!source.take("{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}") ||
        !source.take("{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}") ||
        !source.at_end())
        return {};

    std::string text = messages.empty() || messages[0].role == "system" ? "" : default_system_turn;
    for (const Message& message : messages)
        text += "<|im_start|>" + message.role + "\n" + message.content + "<|im_end|>\n";
    return prompt ? text + "<|im_start|>assistant\n" : text;
}

std::string capitalised(std::string word) {
    for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (!word.empty()) word[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
    return word;
}

/// SmolVLM. A message's pictures stand in its text as "<image>".
std::optional<std::string> format_smolvlm(TemplateMatcher source, const std::vector<Message>& messages, bool prompt) {
    if (!source.take("<|im_start|>{% for message in messages %}{{message['role'] | capitalize}}")) return {};
    const bool takes_strings =
        source.take("{% if message['content'] is string %}{{': ' + message['content']}}{% else %}");
    if (!source.take("{% if message['content'][0]['type'] == 'image' %}{{':'}}{% else %}{{': '}}{% endif %}"
                     "{% for line in message['content'] %}{% if line['type'] == 'text' %}{{line['text']}}"
                     "{% elif line['type'] == 'image' %}{{ '<image>' }}{% endif %}{% endfor %}") ||
        (takes_strings && !source.take("{% endif %}")) ||
        !source.take("<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}{{ 'Assistant:' }}{% endif %}") ||
        !source.at_end())
        return {};

    std::string text = "<|im_start|>";
    for (const Message& message : messages) {
        text += capitalised(message.role) + (message.content.starts_with("<image>") ? ":" : ": ");
        text += message.content + "<end_of_utterance>\n";
    }
    return prompt ? text + "Assistant:" : text;
}

}  // namespace

std::string read_chat_template(const std::filesystem::path& folder, const Json& tokenizer_config) {
    std::error_code ignored;
    if (const auto file = folder / "chat_template.jinja"; std::filesystem::exists(file, ignored)) {
        std::string source = read_text_file(file);
        if (!utf8::is_valid(source)) throw ModelError(file, "the file is not UTF-8");
        return source;
    }
    Json entry = Json::load_if_present(folder / "chat_template.json")["chat_template"];
    if (!entry.present()) entry = tokenizer_config["chat_template"];
    if (!entry.is_array()) return entry.value_or<std::string>("");
    for (const Json& named : entry.elements())
        if (named["name"].as<std::string>() == "default") return named["template"].as<std::string>();
    return "";
}

std::optional<std::string> format_chat(std::string_view source, const std::vector<Message>& messages,
                                       bool add_generation_prompt) {
    for (const auto format : {format_chatml, format_smolvlm})
        if (auto text = format(TemplateMatcher(source), messages, add_generation_prompt)) return text;
    return {};
}

}  // namespace vinostream
