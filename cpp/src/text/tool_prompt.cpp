#include "text/tool_prompt.hpp"

#include <algorithm>
#include <map>

#include "text/chat_shape.hpp"
#include "text/markup.hpp"
#include "text/tool_schema.hpp"

namespace vinostream {
namespace {

/// What a chat template does with tools. The rest is done for it, in the text of the messages.
struct ToolSupport {
    /// Nothing if it leaves tools out, or if we cannot read the calls that it asks for.
    std::optional<CallFormat> format;
    bool writes_calls = false, writes_results = false, follows_references = false;
};

ToolSupport tool_support(const TemplateProbe& probe, const Tokenizer& tokenizer) {
    const auto has = [](const std::string& prompt, std::string_view text) { return prompt.find(text) != prompt.npos; };
    const std::string with_tool = probe.prompt("u", true), with_call = probe.prompt("uct", true);
    ToolSupport support;
    if (has(with_tool, TemplateProbe::kTool)) support.format = CallFormat::detect(with_tool + with_call, tokenizer);
    support.follows_references = has(with_tool, TemplateProbe::kDefinition);
    support.writes_calls = has(with_call, TemplateProbe::kArgument);
    // A template that knows no tools may write any role, but its model has never seen that one.
    support.writes_results = has(with_call, TemplateProbe::text(2)) && (support.format || support.writes_calls);
    const bool we_can_write = support.format && support.format->style <= ArgumentStyle::keywords;
    if (!support.writes_calls && !we_can_write) support.format.reset();
    return support;
}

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

void add_instructions(std::vector<Message>& messages, const std::string& text) {
    if (messages[0].role == "system")
        rewrite(messages[0], messages[0].content + "\n\n" + text);
    else
        messages.insert(messages.begin(), {"system", text});
}

Message as_user_turn(const Message& result) {
    return {"user", "The tool " + result.name + (result.name.empty() ? "" : " ") + "returned: " + result.content,
            result.pictures};
}

/// Has each call followed by its result. One that came after the chat had gone on stays where it is, since that is when
/// the model learned of it.
void pair_results(std::vector<Message>& messages, bool takes_stray_results) {
    std::vector<Message> paired;
    std::map<std::string, std::string> names;
    for (auto next = messages.begin(); next != messages.end();) {
        Message& message = *next++;
        if (message.role == "tool") {
            if (message.name.empty()) message.name = names[message.tool_call_id];
            paired.push_back(takes_stray_results ? std::move(message) : as_user_turn(message));
            continue;
        }
        paired.push_back(message);
        const auto end = std::find_if(next, messages.end(), [](const Message& each) { return each.role != "tool"; });
        for (const ToolCall& call : message.tool_calls) {
            names[call.id] = call.name;
            const auto found = std::find_if(next, end, [&](const Message& result) {
                return result.tool_call_id.empty() || call.id.empty() || result.tool_call_id == call.id;
            });
            if (found != end) std::rotate(next, found, found + 1);
            paired.push_back(found == end ? Message{"tool", "There is no result yet."} : std::move(*next++));
            paired.back().tool_call_id = call.id;
            if (paired.back().name.empty()) paired.back().name = call.name;
        }
    }
    messages = std::move(paired);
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
        if (is_result) message = as_user_turn(message);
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

CallFormat call_format_of(const TemplateProbe& probe, const Tokenizer& tokenizer) {
    return tool_support(probe, tokenizer).format.value_or(CallFormat::fallback());
}

void present_tools(std::vector<Message>& messages, GenerationConfig& config, const TemplateProbe& probe,
                   const Tokenizer& tokenizer) {
    const ToolSupport support = tool_support(probe, tokenizer);
    const CallFormat format = support.format.value_or(CallFormat::fallback());
    const bool falls_back = !support.format && !config.tools.empty();
    if (config.tool_choice == "none") config.tools.clear();
    for (Tool& tool : config.tools) {
        if (tool.parameters.empty()) tool.parameters = R"({"type": "object", "properties": {}})";
        if (!falls_back && !support.follows_references) tool.parameters = flatten_schema(tool.parameters);
    }

    pair_results(messages, probe.takes({"ut", "uat", "uatu", "uatau", "uctt"}, true));
    if (format.needs_short_ids) shorten_ids(messages);
    if (falls_back || !support.writes_calls) write_calls(messages, format);
    if (falls_back || !support.writes_results) write_results(messages);
    if (falls_back && !config.tools.empty())
        add_instructions(messages, instructions_for(std::exchange(config.tools, {})));
}

bool has_calls(std::span<const Message> messages) {
    return std::ranges::any_of(messages, [](const Message& message) { return !message.tool_calls.empty(); });
}

}  // namespace vinostream
