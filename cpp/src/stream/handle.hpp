#pragma once

#include "stream/delivery.hpp"
#include "vinostream/handle.hpp"

// The members of `Handle`. A pipeline instantiates its own for the library's users.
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

/// Carries a handle's items to a streamer.
template <class Item, class Result>
class HandleDelivery : public Delivery<Item> {
public:
    HandleDelivery(const Handle<Item, Result>& handle, std::shared_ptr<BasicStreamer<Item>> streamer,
                   std::function<void()> on_error = {})
        : Delivery<Item>(handle.channel(), std::move(streamer), copy, std::move(on_error)), handle_(handle) {}

    Result result() { return handle_.completed(handle_.result_of(handle_.channel()->settle(this->finish()))); }

private:
    static std::vector<Item> copy(std::span<const Item> step) { return {step.begin(), step.end()}; }

    Handle<Item, Result> handle_;
};

template <class Item, class Result>
Handle<Item, Result>::Handle(std::shared_ptr<Channel<Item>> channel, Settle settle, Complete complete)
    : RequestHandle(channel),
      channel_(std::move(channel)),
      settle_(std::move(settle)),
      complete_(std::move(complete)) {}

template <class Item, class Result>
std::vector<Item> Handle<Item, Result>::read(Timeout timeout) {
    return read_when_ready(timeout, [this] { return channel_->read(); });
}

template <class Item, class Result>
std::vector<Item> Handle<Item, Result>::read_all() {
    wait();
    return channel_->read();
}

template <class Item, class Result>
Result Handle<Item, Result>::result(Timeout timeout) const {
    const auto start = std::chrono::steady_clock::now();
    if (!wait(timeout)) throw TimeoutError();
    if (timeout) *timeout -= std::min<Timeout::value_type>(*timeout, std::chrono::steady_clock::now() - start);
    return completed(result_of(channel_->settle()), timeout);
}

template <class Item, class Result>
Result Handle<Item, Result>::deliver(std::shared_ptr<BasicStreamer<Item>> streamer) const {
    return HandleDelivery<Item, Result>(*this, std::move(streamer)).result();
}

template <class Item, class Result>
Stream<Item, Result, Handle<Item, Result>> Handle<Item, Result>::stream() const {
    return {*this, std::make_unique<ChannelSource<Item, Result>>(*channel_, settle_)};
}

template <class Item, class Result>
Result Handle<Item, Result>::completed(Result result, Timeout timeout) const {
    return complete_ ? complete_(std::move(result), timeout) : std::move(result);
}

template <class Item, class Result>
Result Handle<Item, Result>::result_of(Settled<Item> settled) const {
    return settle_(std::move(settled));
}

}  // namespace vinostream
