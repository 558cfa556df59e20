#include "text/chat_shape.hpp"

#include <utility>

namespace vinostream {
namespace {

using Messages = std::vector<Message>;

/// The turn of somebody who must have one, and says nothing. Some templates refuse an empty one.
Message silent_turn(std::string role) {
    return {std::move(role), "..."};
}

bool is_system(const Message& message) {
    return message.role == "system";
}

bool is_empty(const Message& message) {
    return message.role != "tool" && message.tool_calls.empty() &&
           message.content.find_first_not_of(" \t\r\n") == message.content.npos;
}

void append(std::string& text, const std::string& more) {
    text.append(text.empty() || more.empty() ? "" : "\n\n").append(more);
}

void merge(Message& first, const Message& second) {
    first.template_data.reset();
    append(first.content, second.content);
    append(first.reasoning, second.reasoning);
    first.pictures.insert(first.pictures.end(), second.pictures.begin(), second.pictures.end());
    first.tool_calls.insert(first.tool_calls.end(), second.tool_calls.begin(), second.tool_calls.end());
}

class Shaper {
public:
    Shaper(const TemplateProbe& probe, bool with_tools)
        : probe_(probe),
          with_tools_(with_tools),
          with_calls_(with_tools && probe.prompt("uct", true).find(TemplateProbe::kArgument) != std::string::npos) {}

    void add(Message message) {
        if (is_empty(message) && !takes({"Uau", "uAu"})) return;
        const bool is_first = !has_turns_;
        if (is_system(message) && !is_first && !(takes({"suasu", "usau", "uas"}) && takes_calls({"uctsu"}))) {
            // In the first system message, it would change the start of the prompt.
            message.role = "user";
            message.template_data.reset();
        }
        if (is_first && !is_system(message) && message.role != "user" && !takes_any_start()) push(silent_turn("user"));
        push(std::move(message));
    }

    Messages finish(bool continues) {
        if (!has_turns_ && (shaped_.empty() || !takes_any_start())) push(silent_turn("user"));
        if (shaped_.back().role == "assistant" && !continues && !(takes({"ua"}) && takes_repeats("assistant")))
            push(silent_turn("user"));
        if (is_system(shaped_[0]) && !takes_system()) fold_system();
        if (with_calls_) separate_calls();
        return std::move(shaped_);
    }

private:
    using Chats = std::initializer_list<std::string_view>;

    bool takes(Chats chats) const { return probe_.takes(chats, with_tools_); }
    bool takes_calls(Chats chats) const { return !with_calls_ || takes(chats); }
    bool takes_system() const { return takes({"su", "suau"}) && takes_calls({"suct"}); }
    bool takes_any_start() const { return takes_system() && takes({"s", "au", "sau"}); }
    bool takes_repeats(const std::string& role) const {
        if (role == "system") return takes_system() && takes({"ssu"});
        if (role == "user") return takes({"uu", "uauu"});
        return role != "assistant" || (takes({"uaau"}) && takes_calls({"uact"}));
    }

    void push(Message message) {
        has_turns_ |= !is_system(message);
        if (!shaped_.empty() && shaped_.back().role == message.role && !takes_repeats(message.role))
            return merge(shaped_.back(), message);
        if (!shaped_.empty() && shaped_.back().role == "tool" && message.role == "user" && !takes_calls({"uctu"}))
            shaped_.push_back(silent_turn("assistant"));
        shaped_.push_back(std::move(message));
    }

    void fold_system() {
        shaped_[0].role = "user";
        merge(shaped_[0], shaped_[1]);
        shaped_.erase(shaped_.begin() + 1);
    }

    /// From the text beside them, and from each other. Their results follow them, in their order.
    void separate_calls() {
        Messages separated;
        for (std::size_t i = 0; i < shaped_.size(); ++i) {
            Message& message = shaped_[i];
            if (!message.tool_calls.empty() && !message.content.empty() && !takes({"ubt"})) {
                separated.push_back({"assistant", message.content, std::exchange(message.pictures, {})});
                separated.push_back(silent_turn("user"));
                rewrite(message, "");
            }
            if (message.tool_calls.size() < 2 || takes({"uptt"})) {
                separated.push_back(std::move(message));
                continue;
            }
            message.template_data.reset();
            for (const ToolCall& call : std::exchange(message.tool_calls, {})) {
                separated.push_back(std::exchange(message, {"assistant"}));
                separated.back().tool_calls = {call};
                separated.push_back(std::move(shaped_[++i]));
            }
        }
        shaped_ = std::move(separated);
    }

    const TemplateProbe& probe_;
    const bool with_tools_, with_calls_;
    Messages shaped_;
    bool has_turns_ = false;
};

}  // namespace

void shape_chat(Messages& messages, const TemplateProbe& probe, bool with_tools, bool continues) {
    Shaper shaper(probe, with_tools);
    for (Message& message : messages) shaper.add(std::move(message));
    messages = shaper.finish(continues);
}

void rewrite(Message& message, std::string content) {
    message.content = std::move(content);
    message.template_data.reset();
}

}  // namespace vinostream
