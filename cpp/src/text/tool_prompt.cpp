#include "text/tool_prompt.hpp"

#include <algorithm>
#include <stdexcept>

#include "text/markup.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kCallIdSize = 9;

std::string instructions_for(std::span<const Tool> tools) {
    std::string list;
    for (const Tool& tool : tools)
        list += std::string(list.empty() ? "" : ", ") + R"({"type": "function", "function": {"name": )" +
                markup::json_string(tool.name) + R"(, "description": )" + markup::json_string(tool.description) +
                R"(, "parameters": )" + tool.parameters + "}}";
    return "You have access to the following tools:\n<tools>[" + list +
           "]</tools>\n\nTo use tools, reply with the calls alone, in this format:\n"
           R"(<tool_call>[{"name": "tool_name", "arguments": {"parameter": "value"}}]</tool_call>)"
           "\nWhen you have their results, or need no tool, answer in plain words.";
}

/// The caller's own data for the template would bring back what the message was.
void rewrite(Message& message, std::string content) {
    message.content = std::move(content);
    message.template_data.reset();
}

void add_instructions(std::vector<Message>& messages, const std::string& text, bool template_writes_system) {
    Message& first = messages[0];
    if (first.role == "system")
        rewrite(first, first.content + "\n\n" + text);
    else if (template_writes_system)
        messages.insert(messages.begin(), {"system", text});
    else
        rewrite(first, text + "\n\n" + first.content);
}

void write_calls(std::vector<Message>& messages, const CallFormat& format) {
    for (Message& message : messages) {
        if (message.tool_calls.empty()) continue;
        rewrite(message, message.content + (message.content.empty() ? "" : "\n") + format.write(message.tool_calls));
        message.tool_calls.clear();
    }
}

/// The results of one reply's calls become one turn of the user.
void write_results(std::vector<Message>& messages) {
    std::vector<Message> turns;
    bool follows_result = false;
    for (Message& message : messages) {
        const bool is_result = message.role == "tool";
        if (is_result)
            message = {"user", "The tool " + message.name + " returned: " + message.content, message.pictures};
        if (std::exchange(follows_result, is_result) && message.role == "user") {
            Message& turn = turns.back();
            turn.content += "\n" + message.content;
            turn.pictures.insert(turn.pictures.end(), message.pictures.begin(), message.pictures.end());
        } else {
            turns.push_back(std::move(message));
        }
    }
    messages = std::move(turns);
}

void name_results(std::vector<Message>& messages) {
    std::map<std::string_view, std::string_view> names;
    for (Message& message : messages) {
        for (const ToolCall& call : message.tool_calls) names[call.id] = call.name;
        if (message.role == "tool" && message.name.empty()) message.name = names[message.tool_call_id];
    }
}

void shorten_ids(std::vector<Message>& messages) {
    const auto shorten = [](std::string& id) {
        if (id.size() != kCallIdSize) id = call_id(std::hash<std::string>()(id));
    };
    for (Message& message : messages) {
        for (ToolCall& call : message.tool_calls) shorten(call.id);
        if (message.role == "tool") shorten(message.tool_call_id);
    }
}

}  // namespace

ToolSupport ToolSupport::probe(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
    const std::string id = call_id(0);
    const Message question{"user", "Hello"};
    GenerationConfig config;
    const auto render = [&](const std::vector<Message>& messages) {
        try {
            return chat_template(messages, config);
        } catch (const std::exception&) {  // a template refuses what it does not know
            return std::string();
        }
    };
    const auto has = [](const std::string& prompt, std::string_view text) { return prompt.find(text) != prompt.npos; };

    ToolSupport support;
    support.writes_system = has(render({{"system", "probe_system"}, question}), "probe_system");
    config.tools = {{"probe_tool", "A test.", R"({"type": "object", "properties": {"x": {"type": "string"}}})"}};
    const std::string with_tool = render({question});
    const std::string with_call =
        render({question,
                {.role = "assistant", .tool_calls = {{id, "probe_tool", R"({"x": "probe_argument"})"}}},
                {.role = "tool", .content = "probe_result", .tool_call_id = id, .name = "probe_tool"}});
    if (has(with_tool, "probe_tool")) support.format = CallFormat::detect(with_tool + with_call, tokenizer);
    support.writes_calls = has(with_call, "probe_argument");
    // A template that knows no tools may write any role, but its model has never seen that one.
    support.writes_results = has(with_call, "probe_result") && (support.format || support.writes_calls);
    const bool we_can_write = support.format && support.format->style <= ArgumentStyle::keywords;
    if (!support.writes_calls && !we_can_write) support.format.reset();
    return support;
}

void present_tools(std::vector<Message>& messages, GenerationConfig& config, const ToolSupport& support) {
    const CallFormat format = support.format_or_fallback();
    const bool falls_back = !support.format && !config.tools.empty();
    for (Tool& tool : config.tools)
        if (tool.parameters.empty()) tool.parameters = R"({"type": "object", "properties": {}})";
    if (config.tool_choice == "none") config.tools.clear();

    name_results(messages);
    if (format.needs_short_ids) shorten_ids(messages);
    if (falls_back || !support.writes_calls) write_calls(messages, format);
    if (falls_back || !support.writes_results) write_results(messages);
    if (falls_back && !config.tools.empty())
        add_instructions(messages, instructions_for(std::exchange(config.tools, {})), support.writes_system);
}

bool has_calls(std::span<const Message> messages) {
    return std::ranges::any_of(messages, [](const Message& message) { return !message.tool_calls.empty(); });
}

std::string call_id(std::uint64_t bits) {
    constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    std::string id;
    for (; id.size() < kCallIdSize; bits /= kAlphabet.size()) id += kAlphabet[bits % kAlphabet.size()];
    return id;
}

}  // namespace vinostream
