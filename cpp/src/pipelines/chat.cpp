#include "vinostream/chat.hpp"

#include <algorithm>
#include <mutex>
#include <stdexcept>

#include "stream/replies.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

using Messages = std::vector<Message>;

/// Where the user last spoke, or else the first message after the system's.
std::size_t start_of_last_turn(const Messages& messages) {
    for (std::size_t i = messages.size(); i-- > 0;)
        if (messages[i].role == "user") return i;
    return !messages.empty() && messages[0].role == "system";
}

/// The message before the results at the end, or null.
Message* last_caller(Messages& messages) {
    const auto found =
        std::find_if(messages.rbegin(), messages.rend(), [](const Message& message) { return message.role != "tool"; });
    return found == messages.rend() ? nullptr : &*found;
}

std::vector<ToolCall> pending_in(Messages& messages) {
    const Message* caller = last_caller(messages);
    if (!caller) return {};
    std::vector<ToolCall> calls = caller->tool_calls;
    for (const Message& result : std::span(messages).subspan(caller + 1 - messages.data())) {
        const auto call =
            result.tool_call_id.empty() ? calls.begin() : std::ranges::find(calls, result.tool_call_id, &ToolCall::id);
        if (call != calls.end()) calls.erase(call);
    }
    return calls;
}

/// A call without a result would make a template fail, or the model wait for one.
void drop_pending(Messages& messages) {
    for (const ToolCall& call : pending_in(messages)) {
        Message& caller = *last_caller(messages);
        std::erase(caller.tool_calls, call);
        caller.template_data.reset();
    }
}

}  // namespace

struct Chat::State {
    Submit submit;
    Tokenizer tokenizer;
    std::mutex mutex;
    std::vector<Message> history;
    bool turn_is_open = false;
    std::function<void()> stop_stream;
    /// Set while the last turn is not in the history: the history with that turn, or empty if it cannot be had.
    std::optional<std::vector<Message>> dropped;

    void require_no_open_turn() const {
        if (turn_is_open) throw Error("the chat's last turn is still open: read it to its end, or stop or cancel it");
    }
};

/// Holds the chat for one turn. The history changes only when the turn is settled, so no failure can damage it.
class Chat::Turn {
public:
    /// Without a message, it goes on with the last turn.
    Turn(std::shared_ptr<State> chat, const Message* message) : chat_(std::move(chat)), is_new_(message) {
        if (message && message->content.empty()) throw std::invalid_argument("the prompt is empty");
        const std::lock_guard lock(chat_->mutex);
        chat_->require_no_open_turn();
        messages_ = chat_->history;
        if (const auto pending = pending_in(messages_); !message && !pending.empty())
            throw std::invalid_argument("the call of " + pending[0].name + " has no result yet");
        if (!message || message->role != "tool") drop_pending(messages_);
        if (message) messages_.push_back(*message);
        chat_->turn_is_open = true;
        chat_->dropped.emplace();
    }
    Turn(const Turn&) = delete;
    ~Turn() {
        const std::lock_guard lock(chat_->mutex);
        chat_->turn_is_open = false;
    }

    GenerationHandle submit(const std::optional<GenerationConfig>& config) {
        continues_ = config && config->continue_final_message;
        if (!is_new_ && !continues_ && !messages_.empty() && messages_.back().role == "assistant")
            throw std::invalid_argument("the last turn has its reply: give a message, or set continue_final_message");
        return chat_->submit(messages_, config);
    }

    void settle(const GenerationResult& reply) {
        if (!continues_) messages_.push_back({"assistant"});
        Message& message = messages_.back();
        message.content += reply.text;
        message.reasoning += reply.reasoning;
        message.template_data.reset();
        if (reply.status == GenerationStatus::FINISHED) message.tool_calls = reply.tool_calls;

        const std::lock_guard lock(chat_->mutex);
        if (reply.status != GenerationStatus::CANCEL) {
            chat_->dropped.reset();
            chat_->history = std::move(messages_);
            return;
        }
        if (!is_new_ && !continues_) chat_->history.resize(start_of_last_turn(chat_->history));
        chat_->dropped = std::move(messages_);
    }

private:
    std::shared_ptr<State> chat_;
    std::vector<Message> messages_;
    bool is_new_, continues_ = false;
};

Chat::Chat(Submit submit, Tokenizer tokenizer, const std::optional<std::string>& system)
    : state_(new State{std::move(submit), std::move(tokenizer)}) {
    if (system) state_->history.push_back({"system", *system});
}

GenerationResult Chat::generate(const std::string& message, const std::optional<GenerationConfig>& config,
                                const Streamer& streamer) {
    return generate(Message{"user", message}, config, streamer);
}

TextStream Chat::stream(const std::string& message, const std::optional<GenerationConfig>& config) {
    return stream(Message{"user", message}, config);
}

GenerationResult Chat::generate(const Message& message, const std::optional<GenerationConfig>& config,
                                const Streamer& streamer) {
    return run_turn(&message, config, streamer);
}

TextStream Chat::stream(const Message& message, const std::optional<GenerationConfig>& config) {
    return stream_turn(&message, config);
}

GenerationResult Chat::resume(const std::optional<GenerationConfig>& config, const Streamer& streamer) {
    return run_turn(nullptr, config, streamer);
}

TextStream Chat::resume_stream(const std::optional<GenerationConfig>& config) {
    return stream_turn(nullptr, config);
}

GenerationResult Chat::run_turn(const Message* message, const std::optional<GenerationConfig>& config,
                                const Streamer& streamer) {
    std::optional<Turn> turn;
    const auto prepare = [&](std::size_t) { return [&] { return turn.emplace(state_, message).submit(config); }; };
    GenerationResult reply = std::move(results_of(deliver({1, prepare, {streamer}}, state_->tokenizer))[0]);
    turn->settle(reply);
    return reply;
}

TextStream Chat::stream_turn(const Message* message, const std::optional<GenerationConfig>& config) {
    const auto turn = std::make_shared<Turn>(state_, message);
    TextStream stream = stream_text(turn->submit(config));
    stream.on_result([turn](const GenerationResult& reply) { turn->settle(reply); });
    const std::lock_guard lock(state_->mutex);
    state_->stop_stream = stream.stopper();
    return stream;
}

std::vector<ToolCall> Chat::pending_calls() const {
    const std::lock_guard lock(state_->mutex);
    return pending_in(state_->history);
}

void Chat::add_result(const ToolCall& call, const std::string& result) {
    const std::lock_guard lock(state_->mutex);
    state_->require_no_open_turn();
    const std::vector<ToolCall> pending = pending_in(state_->history);
    const auto found = std::ranges::find(pending, call.id, &ToolCall::id);
    if (found == pending.end()) throw std::invalid_argument("no call with the id " + call.id + " waits for a result");
    state_->history.push_back({.role = "tool", .content = result, .tool_call_id = found->id, .name = found->name});
}

void Chat::drop_turn() {
    const std::lock_guard lock(state_->mutex);
    state_->require_no_open_turn();
    state_->dropped = state_->history;
    state_->history.resize(start_of_last_turn(state_->history));
}

std::vector<Message> Chat::history() const {
    const std::lock_guard lock(state_->mutex);
    return state_->history;
}

void Chat::set_history(std::vector<Message> messages) {
    const std::lock_guard lock(state_->mutex);
    state_->require_no_open_turn();
    state_->history.swap(messages);
    if (state_->dropped) state_->dropped->clear();
}

void Chat::keep(const std::string& text) {
    std::unique_lock lock(state_->mutex);
    if (const std::function<void()> stop = state_->stop_stream) {
        lock.unlock();  // stopping settles the turn
        stop();
        lock.lock();
    }
    state_->require_no_open_turn();
    std::vector<Message> messages = state_->dropped.value_or(state_->history);
    if (messages.empty() || (messages.back().role != "assistant" && messages.back().role != "tool"))
        throw std::invalid_argument("the chat's last turn has no reply to keep a part of");
    drop_pending(messages);
    if (messages.back().role == "tool") messages.push_back({"assistant"});

    // The replies of a turn are its last message, and before that those with calls.
    std::string whole;
    std::string_view rest = text;
    for (Message& message : std::span(messages).subspan(start_of_last_turn(messages))) {
        if (message.role != "assistant" || (message.tool_calls.empty() && &message != &messages.back())) continue;
        whole += message.content;
        message.content.resize(std::min(message.content.size(), rest.size()));
        message.template_data.reset();
        rest.remove_prefix(message.content.size());
    }
    if (!whole.starts_with(text) || !utf8::is_valid(text))
        throw std::invalid_argument("the text to keep is not the start of the last reply");
    state_->history.swap(messages);
    state_->dropped.reset();
}

}  // namespace vinostream
