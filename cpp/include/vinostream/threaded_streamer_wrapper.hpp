#pragma once

#include <stdexcept>
#include <thread>
#include <utility>

#include "vinostream/generation_handle.hpp"
#include "vinostream/streamer.hpp"
#include "vinostream/synchronized_queue.hpp"

namespace vinostream {

/// Feeds a streamer from a thread of its own, so that whoever makes the items never waits for it.
template <class Item>
class ThreadedStreamer {
public:
    /// Each entry is the items of one step.
    using Queue = SynchronizedQueue<std::vector<Item>>;

    /// `on_answer` is called on the streamer's thread when it answers STOP or CANCEL. An exception counts as CANCEL,
    /// and `on_error` is called too.
    explicit ThreadedStreamer(std::shared_ptr<BasicStreamer<Item>> streamer,
                              std::function<void(StreamingStatus)> on_answer = {}, std::function<void()> on_error = {})
        : state_(new State{std::move(streamer), std::move(on_answer), std::move(on_error)}) {
        if (!state_->streamer) throw std::invalid_argument("streamer is null");
        state_->streamer->status_ = StreamingStatus::RUNNING;
    }

    /// Without an `end` before, it drops what is queued. The streamer's `end` is still called.
    ~ThreadedStreamer() {
        if (!thread_.joinable()) return;
        if (!state_->ended) cancel();
        thread_.join();
    }

    void start() {
        std::call_once(started_, [this] { thread_ = std::thread([state = state_] { state->run(); }); });
    }

    /// Both queue the items and give the streamer's latest answer, which may be to earlier ones.
    StreamingStatus put(Item item) { return put(std::vector<Item>{std::move(item)}); }
    StreamingStatus put(const std::vector<Item>& items) {
        if (!items.empty() && !state_->queue->push(items) && get_status() == StreamingStatus::RUNNING)
            throw Error("put() came after the streamer's end()");
        return get_status();
    }

    /// Waits until the streamer has had all that is queued, and its `end`. Throws what the streamer threw.
    void end() {
        start();
        state_->queue->close();
        wait({});
        if (thread_.joinable()) thread_.join();
        if (state_->error) std::rethrow_exception(std::exchange(state_->error, nullptr));
    }

    StreamingStatus get_status() const { return state_->status; }
    /// The items that the streamer has taken, up to the one that it answered.
    std::size_t delivered() const { return state_->delivered; }
    /// For a producer that must not own the streamer. Closing it ends the stream.
    const std::shared_ptr<Queue>& queue() const { return state_->queue; }

    /// Whether the streamer's `end` has returned, within the time.
    bool wait(Timeout timeout) const {
        if (std::this_thread::get_id() == state_->thread_id && !state_->ended)
            throw Error("a streamer cannot wait for its own end");
        std::unique_lock lock(state_->mutex);
        return wait_until(state_->ending, lock, timeout, [this] { return state_->ended.load(); });
    }

    /// Drops what is queued and ends the stream as CANCEL, without waiting.
    void cancel() { state_->answer(StreamingStatus::CANCEL); }
    /// Cancels a streamer that has not ended and leaves its thread to finish alone, so that the destructor need not
    /// wait.
    void abandon() {
        if (!thread_.joinable() || state_->ended) return;
        cancel();
        thread_.detach();
    }

private:
    /// All that the thread uses, so that it can outlive the wrapper.
    struct State {
        std::shared_ptr<BasicStreamer<Item>> streamer;
        std::function<void(StreamingStatus)> on_answer;
        std::function<void()> on_error;
        std::shared_ptr<Queue> queue = std::make_shared<Queue>();
        std::atomic<StreamingStatus> status = StreamingStatus::RUNNING;
        std::atomic<std::size_t> delivered = 0;
        std::exception_ptr error;
        std::atomic<std::thread::id> thread_id;
        std::mutex mutex;
        std::condition_variable ending;
        std::atomic<bool> ended = false;

        void run() {
            thread_id = std::this_thread::get_id();
            attempt([this] {
                for (auto items = queue->pull(); items && status == StreamingStatus::RUNNING; items = queue->pull())
                    feed(*items);
            });
            attempt([this] {
                streamer->end();
                answer(streamer->answer_after_end());
            });
            const std::lock_guard lock(mutex);
            ended = true;
            ending.notify_all();
        }

        void feed(const std::vector<Item>& items) {
            streamer->declined_ = 0;
            const StreamingStatus said = items.size() == 1 ? streamer->put(items[0]) : streamer->put(items);
            delivered += items.size() - std::min(streamer->declined_, items.size());
            streamer->status_ = said;
            answer(said);
        }

        /// The first answer other than RUNNING stands.
        void answer(StreamingStatus said) {
            StreamingStatus before = StreamingStatus::RUNNING;
            if (said == before || !status.compare_exchange_strong(before, said)) return;
            streamer->drop_withheld();
            queue->close();
            if (on_answer) on_answer(said);
        }

        void attempt(const std::function<void()>& call) {
            try {
                call();
            } catch (...) {
                if (!error) error = std::current_exception();
                answer(StreamingStatus::CANCEL);
                if (on_error) on_error();
            }
        }
    };

    std::shared_ptr<State> state_;
    std::thread thread_;
    std::once_flag started_;
};

class ThreadedStreamerWrapper : public ThreadedStreamer<Token> {
public:
    using ThreadedStreamer::ThreadedStreamer;
    std::size_t delivered_tokens() const { return delivered(); }
};

}  // namespace vinostream
