#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "vinostream/stream.hpp"
#include "vinostream/streamer.hpp"

namespace vinostream {

template <class Item>
class Channel;
template <class Item>
struct Settled;

/// The handle of a request whose items are no tokens: speech, denoising steps or vectors.
template <class Item, class Result = Settled<Item>>
class Handle : public RequestHandle {
public:
    /// Makes a result of the items that were delivered. It may not wait.
    using Settle = std::function<Result(Settled<Item>)>;
    /// Adds to a result what has to be waited for.
    using Complete = std::function<Result(Result, Timeout)>;

    explicit Handle(std::shared_ptr<Channel<Item>> channel, Settle settle = std::identity(), Complete complete = {});

    /// These three as in `GenerationHandle`.
    std::vector<Item> read(Timeout timeout = {});
    std::vector<Item> read_all();
    Result result(Timeout timeout = {}) const;

    Result deliver(std::shared_ptr<BasicStreamer<Item>> streamer) const;
    /// The stream's result still has to be given to `completed`.
    Stream<Item, Result, Handle> stream() const;
    Result completed(Result result, Timeout timeout = {}) const;

    /// The library's own side of the request.
    const std::shared_ptr<Channel<Item>>& channel() const { return channel_; }
    Result result_of(Settled<Item> settled) const;

private:
    std::shared_ptr<Channel<Item>> channel_;
    Settle settle_;
    Complete complete_;
};

}  // namespace vinostream
