#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "platform/event_loop.hpp"
#include "speech/window_cutter.hpp"

namespace vinostream {

/// Reads a source for a coroutine, once it is that source's turn to be open. A source may block for ever, so each call
/// has a thread that nothing else waits for, and one that stalls gives up its turn meanwhile.
class SourceReader {
public:
    SourceReader(std::shared_ptr<AudioSource> source, std::stop_token stop);

    /// Gives up the turn that it has, if any, and waits for one of `turns`.
    Async<> wait_for_turn(Semaphore& turns, bool jump_queue = false);
    Async<std::vector<std::shared_ptr<AudioSource>>> open_channels();
    /// Advances a cutter that reads this source.
    Async<std::optional<SpeechWindow>> advance(std::shared_ptr<WindowCutter> cutter);

private:
    template <class Result>
    Async<Result> call(std::function<Result()> blocking);

    const std::shared_ptr<AudioSource> source_;
    const std::stop_token stop_;
    const std::stop_callback<std::function<void()>> cancel_;
    Semaphore* turns_ = nullptr;
    Semaphore::Permit turn_;
};

}  // namespace vinostream
