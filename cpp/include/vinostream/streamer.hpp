#pragma once

#include <atomic>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "vinostream/status.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

class ReplyText;
class TextStreamer;
struct ReplyFormat;

/// Takes a reply's tokens as they are made, on a thread of its own. Override `put`, or `write` in its place.
class StreamerBase {
public:
    virtual ~StreamerBase() = default;

    virtual StreamingStatus put(Token token) { return write(token); }
    /// Takes the tokens of a step that made several. An override answers for the whole list. The default goes token by
    /// token and ends at the first answer other than RUNNING.
    virtual StreamingStatus put(const std::vector<Token>& tokens) { return write(tokens); }
    /// Called exactly once, however the request ends.
    virtual void end() {}

    /// OpenVINO GenAI's names for `put`.
    virtual StreamingStatus write(Token token);
    virtual StreamingStatus write(const std::vector<Token>& tokens);

    /// The last answer.
    StreamingStatus get_streaming_status() const { return status_; }

    /// The `TextStreamer` that this streamer is, or passes every token to. A pipeline tells it the stop strings, and
    /// ends a stopped reply with the text that it delivered.
    virtual TextStreamer* text_streamer() { return nullptr; }

private:
    friend class TextStreamer;
    friend class ThreadedStreamerWrapper;

    std::atomic<StreamingStatus> status_ = StreamingStatus::RUNNING;
    /// How many tokens of the last list came after the one that answered.
    std::size_t declined_ = 0;
};

/// Whisper's streamer in earlier releases of OpenVINO GenAI.
class [[deprecated("derive from StreamerBase and override both overloads of put")]] ChunkStreamerBase
    : public StreamerBase {
public:
    using StreamerBase::put;
    virtual StreamingStatus put_chunk(const std::vector<Token>& tokens) = 0;
    StreamingStatus put(const std::vector<Token>& tokens) final {
        return put_chunk(tokens);
    }
};

/// Any function of a piece of text. It answers with a `StreamingStatus`, or with a `bool` where true is STOP. An answer
/// of any other type is ignored.
class TextCallback {
public:
    template <std::invocable<const std::string&> Function>
    requires(!std::same_as<Function, TextCallback>) TextCallback(Function function)
        : function_([function = std::move(function)](const std::string& piece) mutable {
              using Answer = std::invoke_result_t<Function&, const std::string&>;
              if constexpr (std::same_as<Answer, StreamingStatus>) {
                  return function(piece);
              } else if constexpr (std::same_as<Answer, bool>) {
                  return function(piece) ? StreamingStatus::STOP : StreamingStatus::RUNNING;
              } else {
                  function(piece);
                  return StreamingStatus::RUNNING;
              }
          }) {}

    StreamingStatus operator()(const std::string& piece) const { return function_(piece); }

private:
    std::function<StreamingStatus(const std::string&)> function_;
};

/// Turns tokens into pieces of valid UTF-8 for a callback. After `end` it can serve another reply.
class TextStreamer : public StreamerBase {
public:
    TextStreamer(const Tokenizer& tokenizer, TextCallback callback);
    ~TextStreamer() override;

    using StreamerBase::write;
    StreamingStatus write(Token token) override;
    /// Delivers what was withheld, unless the callback has answered STOP or CANCEL.
    void end() override;
    TextStreamer* text_streamer() final { return this; }

private:
    friend class Delivery;
    friend class ThreadedStreamerWrapper;

    void begin(const ReplyFormat& format);
    void deliver(const std::string& piece);

    Tokenizer tokenizer_;
    TextCallback callback_;
    /// Null between replies.
    std::unique_ptr<ReplyText> text_;
    std::string delivered_;
    /// Set from any thread when the request is cancelled over the callback's head.
    std::atomic<bool> silenced_ = false;
};

/// What a pipeline takes as its `streamer`: nothing, a function of text, or a `StreamerBase`.
class Streamer {
public:
    Streamer() = default;
    Streamer(std::nullptr_t) {}
    template <std::derived_from<StreamerBase> Derived>
    Streamer(std::shared_ptr<Derived> streamer) : streamer_(std::move(streamer)) {}
    template <std::invocable<const std::string&> Function>
    Streamer(Function function) : callback_(std::move(function)) {}

    explicit operator bool() const { return streamer_ || callback_; }
    /// A function comes wrapped in a `TextStreamer`. Null if there is no streamer.
    std::shared_ptr<StreamerBase> resolve(const Tokenizer& tokenizer) const;

private:
    std::shared_ptr<StreamerBase> streamer_;
    std::optional<TextCallback> callback_;
};

}  // namespace vinostream
