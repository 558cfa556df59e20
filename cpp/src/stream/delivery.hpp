#pragma once

#include "stream/channel.hpp"
#include "vinostream/threaded_streamer_wrapper.hpp"

namespace vinostream {

/// Carries a request's items from its channel to a streamer, from the first on, however far the request has come.
template <class Streamed>
class Delivery {
public:
    /// `convert` gives what the streamer gets of a step's items.
    template <class Item, class Convert>
    Delivery(const std::shared_ptr<Channel<Item>>& channel, std::shared_ptr<BasicStreamer<Streamed>> streamer,
             Convert convert, std::function<void()> on_error = {})
        : thread(
              std::move(streamer), [channel](StreamingStatus answer) { channel->abort(status_after(answer)); },
              std::move(on_error)) {
        // The maker gets only the queue. If it held the streamer, it might be the one to run the streamer's destructor.
        const auto pass_on = [queue = thread.queue(), convert](std::span<const Item> step) {
            if (std::vector<Streamed> items = convert(step); !items.empty()) queue->push(std::move(items));
        };
        channel->subscribe(pass_on, [queue = thread.queue()] { queue->close(); });
        thread.start();
    }

    /// Waits for the request and the streamer, and says where the streamer cut it short. Throws what that threw.
    std::optional<Cut> finish() {
        thread.wait({});  // `end` closes the queue, which is the maker's to do
        thread.end();
        if (thread.get_status() == StreamingStatus::RUNNING) return std::nullopt;
        return Cut{status_after(thread.get_status()), thread.delivered()};
    }

    ThreadedStreamer<Streamed> thread;

private:
    static GenerationStatus status_after(StreamingStatus answer) {
        return answer == StreamingStatus::STOP ? GenerationStatus::STOP : GenerationStatus::CANCEL;
    }
};

}  // namespace vinostream
