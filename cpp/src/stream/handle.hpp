#pragma once

#include "stream/delivery.hpp"
#include "vinostream/stream.hpp"

namespace vinostream {

/// The handle of a request whose items need no decoding, with the other ways to consume it. A `Result` is made from a
/// `Settled<Item>`.
template <class Item, class Result = Settled<Item>>
class Handle : public RequestHandle {
public:
    explicit Handle(std::shared_ptr<Channel<Item>> channel) : RequestHandle(channel), channel_(std::move(channel)) {}

    /// Both as in `GenerationHandle`.
    std::vector<Item> read(Timeout timeout = {}) {
        return read_when_ready(timeout, [this] { return channel_->read(); });
    }
    Result result(Timeout timeout = {}) const {
        if (!wait(timeout)) throw TimeoutError();
        return Result(channel_->settle());
    }

    Result deliver(std::shared_ptr<BasicStreamer<Item>> streamer) const {
        const auto copy = [](std::span<const Item> step) { return std::vector(step.begin(), step.end()); };
        return Result(channel_->settle(Delivery<Item>(channel_, std::move(streamer), copy).finish()));
    }

    Stream<Item, Result, Handle> stream() const { return {*this, std::make_unique<Source>(*channel_)}; }

private:
    struct Source final : StreamSource<Item, Result> {
        explicit Source(Channel<Item>& channel) : channel(channel) {}

        std::optional<Item> take() override {
            for (Item& item : channel.read()) unread.push_back(std::move(item));
            if (unread.empty()) return std::nullopt;
            std::optional<Item> item = std::move(unread.front());
            unread.pop_front();
            ++taken;
            return item;
        }
        Result whole_result() override { return Result(channel.settle()); }
        Result taken_result(GenerationStatus status) override { return Result(channel.settle(Cut{status, taken})); }

        Channel<Item>& channel;
        std::deque<Item> unread;
        std::size_t taken = 0;
    };

    std::shared_ptr<Channel<Item>> channel_;
};

}  // namespace vinostream
