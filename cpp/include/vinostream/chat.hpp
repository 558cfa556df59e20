#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "vinostream/generation_config.hpp"
#include "vinostream/stream.hpp"
#include "vinostream/streamer.hpp"

namespace vinostream {

/// A conversation, one turn at a time. A turn joins the history with exactly the text that was delivered, unless it is
/// cancelled or fails. Copies share the conversation.
class Chat {
public:
    /// Queues a request for the reply to these messages.
    using Submit = std::function<GenerationHandle(const std::vector<Message>&, const std::optional<GenerationConfig>&)>;

    /// A pipeline's `chat` makes one.
    Chat(Submit submit, Tokenizer tokenizer, const std::optional<std::string>& system);

    /// Both throw an `Error` while the turn before is still open.
    GenerationResult generate(const std::string& message, const std::optional<GenerationConfig>& config = {},
                              const Streamer& streamer = {});
    TextStream stream(const std::string& message, const std::optional<GenerationConfig>& config = {});
    /// The same for a message with pictures.
    GenerationResult generate(const Message& message, const std::optional<GenerationConfig>& config = {},
                              const Streamer& streamer = {});
    TextStream stream(const Message& message, const std::optional<GenerationConfig>& config = {});

    /// The calls of the last reply that have no result yet. The next turn, or `keep`, drops them.
    std::vector<ToolCall> pending_calls() const;
    /// Throws `std::invalid_argument` if the call is not pending.
    void add_result(const ToolCall& call, const std::string& result);
    /// Both go on with the last turn, once its calls have their results or with `continue_final_message`. CANCEL drops
    /// all of that turn.
    GenerationResult resume(const std::optional<GenerationConfig>& config = {}, const Streamer& streamer = {});
    TextStream resume_stream(const std::optional<GenerationConfig>& config = {});
    /// Drops the last turn, as CANCEL would have.
    void drop_turn();

    std::vector<Message> history() const;
    /// Between turns, for instance to drop old messages.
    void set_history(std::vector<Message> messages);
    /// Cuts the reply of the last turn to `text`, the start of it that the listener really got. An open stream is
    /// stopped first, and a turn that was cancelled joins the history after all. Throws if the last turn failed.
    /// In a turn with calls, `text` runs through all its replies, and the calls that have results stay.
    void keep(const std::string& text);

private:
    struct State;
    class Turn;
    GenerationResult run_turn(const Message* message, const std::optional<GenerationConfig>& config,
                              const Streamer& streamer);
    TextStream stream_turn(const Message* message, const std::optional<GenerationConfig>& config);

    std::shared_ptr<State> state_;
};

}  // namespace vinostream
