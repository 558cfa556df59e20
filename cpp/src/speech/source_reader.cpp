#include "speech/source_reader.hpp"

#include "platform/blocking_call.hpp"

namespace vinostream {
namespace {

/// A read of a few seconds of audio takes milliseconds, unless its source has stalled.
constexpr std::chrono::milliseconds kStall(500);

}  // namespace

SourceReader::SourceReader(std::shared_ptr<AudioSource> source, std::stop_token stop)
    : source_(std::move(source)), stop_(std::move(stop)), cancel_(stop_, [this] { source_->cancel(); }) {}

Async<> SourceReader::wait_for_turn(Semaphore& turns, bool jump_queue) {
    turn_.reset();
    turns_ = &turns;
    turn_ = co_await turns.acquire(stop_, jump_queue);
}

template <class Result>
Async<Result> SourceReader::call(std::function<Result()> blocking) {
    if (stop_.stop_requested()) throw Interrupted{};
    BlockingCall<Result> running(std::move(blocking));
    const bool prompt = co_await running.ends_within(kStall, stop_);
    if (!prompt) {
        turn_.reset();
        co_await running.wait(stop_);
        co_await wait_for_turn(*turns_, /*jump_queue=*/true);
    }
    co_return running.take();
}

Async<std::vector<std::shared_ptr<AudioSource>>> SourceReader::open_channels() {
    return call<std::vector<std::shared_ptr<AudioSource>>>([source = source_] { return source->open_channels(); });
}

Async<std::optional<SpeechWindow>> SourceReader::advance(std::shared_ptr<WindowCutter> cutter) {
    return call<std::optional<SpeechWindow>>([cutter = std::move(cutter)] { return cutter->advance(); });
}

}  // namespace vinostream
