#include "vinostream/threaded_streamer_wrapper.hpp"

#include <future>
#include <stdexcept>
#include <utility>

namespace vinostream {

/// All that the thread uses, so that it can outlive the wrapper.
struct ThreadedStreamerWrapper::State {
    std::shared_ptr<StreamerBase> streamer;
    std::function<void(StreamingStatus)> on_answer;
    std::shared_ptr<Queue> queue = std::make_shared<Queue>();
    std::atomic<StreamingStatus> status = StreamingStatus::RUNNING;
    std::atomic<std::size_t> delivered = 0;
    std::exception_ptr error;
    std::promise<void> ending;
    std::shared_future<void> ended = ending.get_future();
    std::atomic<std::thread::id> thread_id;

    bool has_ended() const { return ended.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

    void run() {
        thread_id = std::this_thread::get_id();
        attempt([this] {
            while (const std::optional<std::vector<Token>> tokens = queue->pull()) {
                if (status != StreamingStatus::RUNNING) break;
                feed(*tokens);
            }
        });
        attempt([this] {
            streamer->end();
            // The last piece of text may come from `end`, and the answer to it counts like any other.
            if (const TextStreamer* text = streamer->text_streamer()) answer(text->get_streaming_status());
        });
        ending.set_value();
    }

    void feed(const std::vector<Token>& tokens) {
        streamer->declined_ = 0;
        const StreamingStatus said = tokens.size() == 1 ? streamer->put(tokens[0]) : streamer->put(tokens);
        delivered += tokens.size() - std::min(streamer->declined_, tokens.size());
        streamer->status_ = said;
        answer(said);
    }

    /// The first answer other than RUNNING stands.
    void answer(StreamingStatus said) {
        StreamingStatus before = StreamingStatus::RUNNING;
        if (said == before || !status.compare_exchange_strong(before, said)) return;
        if (TextStreamer* text = streamer->text_streamer()) text->silenced_ = true;
        queue->close();
        if (on_answer) on_answer(said);
    }

    template <class Call>
    void attempt(Call call) {
        try {
            call();
        } catch (...) {
            if (!error) error = std::current_exception();
            answer(StreamingStatus::CANCEL);
        }
    }
};

ThreadedStreamerWrapper::ThreadedStreamerWrapper(std::shared_ptr<StreamerBase> streamer,
                                                 std::function<void(StreamingStatus)> on_answer)
    : state_(new State{std::move(streamer), std::move(on_answer)}) {
    if (!state_->streamer) throw std::invalid_argument("streamer is null");
    state_->streamer->status_ = StreamingStatus::RUNNING;
}

ThreadedStreamerWrapper::~ThreadedStreamerWrapper() {
    if (!thread_.joinable()) return;
    if (!state_->has_ended()) cancel();
    thread_.join();
}

void ThreadedStreamerWrapper::start() {
    std::call_once(started_, [this] { thread_ = std::thread([state = state_] { state->run(); }); });
}

StreamingStatus ThreadedStreamerWrapper::put(Token token) {
    return put(std::vector{token});
}

StreamingStatus ThreadedStreamerWrapper::put(const std::vector<Token>& tokens) {
    if (!tokens.empty() && !state_->queue->push(tokens) && get_status() == StreamingStatus::RUNNING)
        throw Error("put() came after the streamer's end()");
    return get_status();
}

void ThreadedStreamerWrapper::end() {
    start();
    state_->queue->close();
    wait({});
    if (thread_.joinable()) thread_.join();
    if (state_->error) std::rethrow_exception(std::exchange(state_->error, nullptr));
}

StreamingStatus ThreadedStreamerWrapper::get_status() const {
    return state_->status;
}

const std::shared_ptr<ThreadedStreamerWrapper::Queue>& ThreadedStreamerWrapper::queue() const {
    return state_->queue;
}

bool ThreadedStreamerWrapper::wait(Timeout timeout) const {
    if (std::this_thread::get_id() == state_->thread_id && !state_->has_ended())
        throw Error("a streamer cannot wait for its own end");
    if (timeout) return state_->ended.wait_for(*timeout) == std::future_status::ready;
    state_->ended.wait();
    return true;
}

void ThreadedStreamerWrapper::cancel() {
    state_->answer(StreamingStatus::CANCEL);
}

void ThreadedStreamerWrapper::abandon() {
    if (!thread_.joinable() || state_->has_ended()) return;
    cancel();
    thread_.detach();
}

std::size_t ThreadedStreamerWrapper::delivered_tokens() const {
    return state_->delivered;
}

}  // namespace vinostream
