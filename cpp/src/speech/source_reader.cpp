#include "speech/source_reader.hpp"

#include <atomic>
#include <thread>

namespace vinostream {
namespace {

/// A read of a few seconds of audio takes milliseconds, unless its source has stalled.
constexpr std::chrono::milliseconds kStall(500);

}  // namespace

SourceReader::SourceReader(std::shared_ptr<AudioSource> source, std::stop_token stop)
    : source_(std::move(source)),
      cutter_(std::make_shared<WindowCutter>(source_)),
      stop_(std::move(stop)),
      cancel_(stop_, [this] { source_->cancel(); }) {}

Async<> SourceReader::wait_for_turn(Semaphore& turns, bool jump_queue) {
    turn_.reset();
    turns_ = &turns;
    turn_ = co_await turns.acquire(stop_, jump_queue);
}

template <class Result>
Async<Result> SourceReader::call(std::function<Result()> blocking) {
    if (stop_.stop_requested()) throw Interrupted{};
    struct Call {
        Event event;
        Result result;
        std::exception_ptr error;
        std::atomic<bool> done = false;
    };
    const auto state = std::make_shared<Call>();
    std::thread([state, blocking = std::move(blocking)]() mutable {
        try {
            state->result = std::exchange(blocking, nullptr)();
        } catch (...) {
            state->error = std::current_exception();
        }
        state->done = true;
        state->event.notify();
    }).detach();

    state->event.notify(kStall);
    co_await state->event.wait(stop_);
    if (!state->done) {
        turn_.reset();
        while (!state->done) co_await state->event.wait(stop_);
        co_await wait_for_turn(*turns_, /*jump_queue=*/true);
    }
    if (state->error) std::rethrow_exception(std::exchange(state->error, nullptr));
    co_return std::exchange(state->result, Result());
}

Async<std::vector<std::shared_ptr<AudioSource>>> SourceReader::open_channels() {
    return call<std::vector<std::shared_ptr<AudioSource>>>([source = source_] { return source->open_channels(); });
}

Async<std::optional<Window>> SourceReader::advance() {
    return call<std::optional<Window>>([cutter = cutter_] { return cutter->advance(); });
}

}  // namespace vinostream
