#include "text/template_probe.hpp"

#include <algorithm>
#include <deque>

#include "text/call_format.hpp"

namespace vinostream {
namespace {

std::vector<Message> spelled_chat(std::string_view chat) {
    const std::string tool(TemplateProbe::kTool);
    std::vector<Message> messages;
    std::deque<std::string> open_calls;
    for (const char letter : chat) {
        const auto is = [&](std::string_view letters) { return letters.find(letter) != letters.npos; };
        Message message{is("s") ? "system" : is("uU") ? "user" : is("t") ? "tool" : "assistant"};
        if (is("suatb")) message.content = TemplateProbe::text(messages.size());
        for (int calls = is("cb") + 2 * is("p"); calls > 0; --calls) {
            open_calls.push_back(call_id(2 * messages.size() + calls));
            const std::string value = std::string(TemplateProbe::kArgument) + std::to_string(calls);
            message.tool_calls.push_back({open_calls.back(), tool, R"({"x": ")" + value + R"("})"});
        }
        if (is("t")) {
            message.name = tool;
            message.tool_call_id = open_calls.empty() ? call_id(0) : open_calls.front();
            if (!open_calls.empty()) open_calls.pop_front();
        }
        messages.push_back(std::move(message));
    }
    return messages;
}

Tool probe_tool() {
    return {std::string(TemplateProbe::kTool), "A test.",
            R"({"type": "object", "properties": {"x": {"type": "string"}, "y": {"$ref": "#/$defs/Y"}}, )"
            R"("$defs": {"Y": {"type": "string", "enum": [")" +
                std::string(TemplateProbe::kDefinition) + R"("]}}})"};
}

/// The last few bytes between the first message's text and `end`, which are enough to tell one role from another.
std::string opening_before(const std::string& prompt, std::size_t end) {
    constexpr std::size_t kEnough = 4;
    const std::size_t start = prompt.find(TemplateProbe::text(0)) + TemplateProbe::text(0).size();
    if (end > prompt.size() || end < start) return {};
    const std::size_t size = std::min(kEnough, end - start);
    return prompt.substr(end - size, size);
}

}  // namespace

std::string TemplateProbe::prompt(std::string_view chat, bool with_tools) const {
    const std::pair key(std::string(chat), with_tools);
    std::unique_lock lock(mutex_);
    if (const auto known = prompts_.find(key); known != prompts_.end()) return known->second;
    lock.unlock();  // the template is the caller's code
    GenerationConfig config;
    if (with_tools) config.tools = {probe_tool()};
    std::string text;
    try {
        text = chat_template_(spelled_chat(chat), config);
    } catch (const std::exception&) {  // a template refuses what it does not know
        text.clear();
    }
    lock.lock();
    return prompts_[key] = text;
}

bool TemplateProbe::takes(std::initializer_list<std::string_view> chats, bool with_tools) const {
    return std::ranges::all_of(
        chats, [&](std::string_view chat) { return takes_one(chat, false) && (!with_tools || takes_one(chat, true)); });
}

bool TemplateProbe::takes_one(std::string_view chat, bool with_tools) const {
    const std::string usual = prompt("u", with_tools);
    if (usual.find(text(0)) == usual.npos) return true;  // no other shape would help
    const std::string given = prompt(chat, with_tools);
    const std::vector<Message> messages = spelled_chat(chat);
    std::size_t position = 0;
    for (std::size_t i = 0; i < messages.size(); ++i) {
        const std::size_t found = given.find(messages[i].content, position);
        const auto is_written = [&](const ToolCall& call) {
            return given.find(call.arguments.substr(call.arguments.find(kArgument), kArgument.size() + 1)) !=
                   given.npos;
        };
        if (found == given.npos || !std::ranges::all_of(messages[i].tool_calls, is_written)) return false;
        if (i > 0 || chat[0] != 's') position = found;  // some put the instructions before the last question
        if (i > 0 && chat.substr(i - 1).starts_with("aa")) {
            const std::string lone = prompt("uau", with_tools);
            if (!given.substr(0, found).ends_with(opening_before(lone, lone.find(text(1))))) return false;
        }
    }
    return !given.empty() && (chat.ends_with('t') || given.ends_with(opening_before(usual, usual.size())));
}

}  // namespace vinostream
