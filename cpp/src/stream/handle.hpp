#pragma once

#include "stream/delivery.hpp"
#include "vinostream/stream.hpp"

namespace vinostream {

/// Gives a stream the items of a channel as they are.
template <class Item, class Result>
class ChannelSource final : public StreamSource<Item, Result> {
public:
    ChannelSource(Channel<Item>& channel, std::function<Result(Settled<Item>)> make_result)
        : channel_(channel), make_result_(std::move(make_result)) {}

    std::optional<Item> take() override {
        for (Item& item : channel_.read()) unread_.push_back(std::move(item));
        if (unread_.empty()) return std::nullopt;
        std::optional<Item> item = std::move(unread_.front());
        unread_.pop_front();
        ++taken_;
        return item;
    }
    Result whole_result() override { return make_result_(channel_.settle()); }
    Result taken_result(GenerationStatus status) override { return make_result_(channel_.settle(Cut{status, taken_})); }

private:
    Channel<Item>& channel_;
    std::function<Result(Settled<Item>)> make_result_;
    std::deque<Item> unread_;
    std::size_t taken_ = 0;
};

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

    Stream<Item, Result, Handle> stream() const {
        const auto make_result = [](Settled<Item> settled) { return Result(std::move(settled)); };
        return {*this, std::make_unique<ChannelSource<Item, Result>>(*channel_, make_result)};
    }

private:
    std::shared_ptr<Channel<Item>> channel_;
};

}  // namespace vinostream
