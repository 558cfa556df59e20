#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "vinostream/generation_handle.hpp"
#include "vinostream/stream.hpp"
#include "vinostream/streamer.hpp"
#include "vinostream/threaded_streamer_wrapper.hpp"

namespace vinostream {

/// Carries a reply from its handle to a streamer. The maker of the reply runs ahead, so the result is settled here,
/// from what the streamer had got when it answered.
class Delivery {
public:
    /// `streamer` may be null. It gets the reply from its first token, however far that has come.
    Delivery(GenerationHandle handle, std::shared_ptr<StreamerBase> streamer);
    /// Cancels a reply that has not ended.
    ~Delivery();

    const GenerationHandle& handle() const { return handle_; }
    /// Whether the reply and the streamer have both ended, within the time.
    bool wait(Timeout timeout = {});
    /// Waits for both. Throws what the streamer threw, or else what the handle throws.
    GenerationResult result();
    /// Cancels the reply. The streamer gets nothing more but its `end`.
    void cancel();
    /// Lets the destructor return while the streamer is still busy.
    void abandon();

private:
    GenerationHandle handle_;
    std::shared_ptr<StreamerBase> streamer_;
    std::optional<ThreadedStreamerWrapper> wrapper_;
};

/// The whole of a `generate`: calls `submit`, and delivers each of its `count` replies to its streamer. There is one
/// streamer for each reply, or none at all. Every streamer is ended once, even if `submit` throws.
/// `step` drives an engine that has no thread.
std::vector<GenerationResult> deliver(std::size_t count, const std::function<std::vector<GenerationHandle>()>& submit,
                                      const std::vector<Streamer>& streamers, const Tokenizer& tokenizer,
                                      const std::function<void()>& step = {});

TextStream stream_text(GenerationHandle handle);

}  // namespace vinostream
