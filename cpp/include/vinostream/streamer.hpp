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

class ReplyChannel;
class ReplyText;
class TextStreamer;
struct ReplyFormat;

/// Takes what a request makes, as it is made, on a thread of its own.
template <class Item>
class BasicStreamer {
public:
    virtual ~BasicStreamer() = default;

    virtual StreamingStatus put(Item item) = 0;
    /// Takes the items of a step that made several. An override answers for the whole list. The default goes item by
    /// item and ends at the first answer other than RUNNING.
    virtual StreamingStatus put(const std::vector<Item>& items) {
        StreamingStatus answer = StreamingStatus::RUNNING;
        std::size_t taken = 0;
        while (taken < items.size() && answer == StreamingStatus::RUNNING) answer = put(items[taken++]);
        declined_ = items.size() - taken;
        return status_ = answer;
    }
    /// Called exactly once, however the request ends.
    virtual void end() {}

    /// The last answer.
    StreamingStatus get_streaming_status() const { return status_; }
    /// Whether it owns all that it uses. If so, a call that fails or is interrupted waits only a second for it.
    virtual bool may_outlive_call() const { return false; }

private:
    friend class TextStreamer;
    template <class>
    friend class ThreadedStreamer;

    /// For a streamer that withholds something until `end`. Any thread may call the second.
    virtual StreamingStatus answer_after_end() { return StreamingStatus::RUNNING; }
    virtual void drop_withheld() {}

    std::atomic<StreamingStatus> status_ = StreamingStatus::RUNNING;
    /// How many items of the last list came after the one that answered.
    std::size_t declined_ = 0;
};

/// Takes a reply's tokens. Override `put`, or `write` in its place.
class StreamerBase : public BasicStreamer<Token> {
public:
    StreamingStatus put(Token token) override { return write(token); }
    StreamingStatus put(const std::vector<Token>& tokens) override { return write(tokens); }

    /// OpenVINO GenAI's names for `put`.
    virtual StreamingStatus write(Token token);
    virtual StreamingStatus write(const std::vector<Token>& tokens) { return BasicStreamer::put(tokens); }

    /// The `TextStreamer` that this streamer is, or passes every token to. A pipeline tells it the stop strings, and
    /// ends a stopped reply with the text that it delivered.
    virtual TextStreamer* text_streamer() { return nullptr; }

private:
    StreamingStatus answer_after_end() final;
    void drop_withheld() final;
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

/// Any function of an item. It answers with a `StreamingStatus`, or with a `bool` where true is STOP. An answer
/// of any other type is ignored.
template <class Item>
class Callback {
public:
    template <std::invocable<const Item&> Function>
    requires(!std::same_as<Function, Callback>) Callback(Function function)
        : function_([function = std::move(function)](const Item& item) mutable {
              using Answer = std::invoke_result_t<Function&, const Item&>;
              if constexpr (std::same_as<Answer, StreamingStatus>) {
                  return function(item);
              } else if constexpr (std::same_as<Answer, bool>) {
                  return function(item) ? StreamingStatus::STOP : StreamingStatus::RUNNING;
              } else {
                  function(item);
                  return StreamingStatus::RUNNING;
              }
          }) {}

    StreamingStatus operator()(const Item& item) const { return function_(item); }

private:
    std::function<StreamingStatus(const Item&)> function_;
};

using TextCallback = Callback<std::string>;

/// The `streamer` of a pipeline whose items are no tokens: nothing, a function of an item, or a `BasicStreamer`.
template <class Item>
struct ItemStreamer {
    ItemStreamer() = default;
    ItemStreamer(std::nullptr_t) {}
    template <std::derived_from<BasicStreamer<Item>> Derived>
    ItemStreamer(std::shared_ptr<Derived> object) : streamer(std::move(object)) {}
    template <std::invocable<const Item&> Function>
    ItemStreamer(Function function) : streamer(std::make_shared<Calling>(std::move(function))) {}

    std::shared_ptr<BasicStreamer<Item>> streamer;

private:
    struct Calling final : BasicStreamer<Item> {
        explicit Calling(Callback<Item> callback) : callback(std::move(callback)) {}
        using BasicStreamer<Item>::put;
        StreamingStatus put(Item item) override { return callback(item); }

        Callback<Item> callback;
    };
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
    friend class ReplyDelivery;
    friend class StreamerBase;

    void begin(const ReplyFormat& format, std::shared_ptr<ReplyChannel> channel = nullptr);
    void deliver(const std::string& piece);

    Tokenizer tokenizer_;
    TextCallback callback_;
    /// Null between replies.
    std::unique_ptr<ReplyText> text_;
    /// Tells how the reply ended, if it is a pipeline's.
    std::shared_ptr<ReplyChannel> channel_;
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
