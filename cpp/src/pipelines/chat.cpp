#include "vinostream/chat.hpp"

#include <mutex>
#include <stdexcept>

#include "stream/replies.hpp"
#include "text/utf8.hpp"

namespace vinostream {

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
    Turn(std::shared_ptr<State> chat, const Message& message) : chat_(std::move(chat)) {
        if (message.content.empty()) throw std::invalid_argument("the prompt is empty");
        const std::lock_guard lock(chat_->mutex);
        chat_->require_no_open_turn();
        messages_ = chat_->history;
        messages_.push_back(message);
        chat_->turn_is_open = true;
        chat_->dropped.emplace();
    }
    Turn(const Turn&) = delete;
    ~Turn() {
        const std::lock_guard lock(chat_->mutex);
        chat_->turn_is_open = false;
    }

    GenerationHandle submit(const std::optional<GenerationConfig>& config) const {
        return chat_->submit(messages_, config);
    }

    void settle(const GenerationResult& reply) {
        messages_.push_back({"assistant", reply.text});
        const std::lock_guard lock(chat_->mutex);
        chat_->dropped.reset();
        (reply.status == GenerationStatus::CANCEL ? chat_->dropped.emplace() : chat_->history) = std::move(messages_);
    }

private:
    std::shared_ptr<State> chat_;
    std::vector<Message> messages_;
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
    std::optional<Turn> turn;
    const auto prepare = [&](std::size_t) { return [&] { return turn.emplace(state_, message).submit(config); }; };
    GenerationResult reply = std::move(results_of(deliver({1, prepare, {streamer}}, state_->tokenizer))[0]);
    turn->settle(reply);
    return reply;
}

TextStream Chat::stream(const Message& message, const std::optional<GenerationConfig>& config) {
    const auto turn = std::make_shared<Turn>(state_, message);
    TextStream stream = stream_text(turn->submit(config));
    stream.on_result([turn](const GenerationResult& reply) { turn->settle(reply); });
    const std::lock_guard lock(state_->mutex);
    state_->stop_stream = stream.stopper();
    return stream;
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
    if (messages.empty() || messages.back().role != "assistant")
        throw std::invalid_argument("the chat's last turn has no reply to keep a part of");
    if (!messages.back().content.starts_with(text) || !utf8::is_valid(text))
        throw std::invalid_argument("the text to keep is not the start of the last reply");
    messages.back() = {"assistant", text};
    state_->history.swap(messages);
    state_->dropped.reset();
}

}  // namespace vinostream
