#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "vinostream/generation_handle.hpp"
#include "vinostream/streamer.hpp"
#include "vinostream/synchronized_queue.hpp"

namespace vinostream {

/// Feeds a streamer from a thread of its own, so that whoever makes the tokens never waits for it.
class ThreadedStreamerWrapper {
public:
    /// Each entry is the tokens of one step.
    using Queue = SynchronizedQueue<std::vector<Token>>;

    /// `on_answer` is called on the streamer's thread when it answers STOP or CANCEL. An exception counts as CANCEL.
    explicit ThreadedStreamerWrapper(std::shared_ptr<StreamerBase> streamer,
                                     std::function<void(StreamingStatus)> on_answer = {});
    /// Without an `end` before, it drops what is queued. The streamer's `end` is still called.
    ~ThreadedStreamerWrapper();

    void start();
    /// Both queue the tokens and give the streamer's latest answer, which may be to earlier ones.
    StreamingStatus put(Token token);
    StreamingStatus put(const std::vector<Token>& tokens);
    /// Waits until the streamer has had all that is queued, and its `end`. Throws what the streamer threw.
    void end();
    StreamingStatus get_status() const;

    /// For a producer that must not own the streamer. Closing it ends the stream.
    const std::shared_ptr<Queue>& queue() const;
    /// Whether the streamer's `end` has returned, within the time.
    bool wait(Timeout timeout) const;
    /// Drops what is queued and ends the stream as CANCEL, without waiting.
    void cancel();
    /// Cancels a streamer that has not ended and leaves its thread to finish alone, so that the destructor need not
    /// wait.
    void abandon();
    /// The tokens that the streamer has taken, up to the one that it answered.
    std::size_t delivered_tokens() const;

private:
    struct State;
    std::shared_ptr<State> state_;
    std::thread thread_;
    std::once_flag started_;
};

}  // namespace vinostream
