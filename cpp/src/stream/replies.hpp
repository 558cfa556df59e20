#pragma once

#include "stream/call.hpp"
#include "stream/reply_channel.hpp"
#include "vinostream/stream.hpp"

namespace vinostream {

class ReplyDelivery : public Delivery<Token> {
public:
    ReplyDelivery(const GenerationHandle& handle, const std::shared_ptr<StreamerBase>& streamer,
                  std::function<void()> on_error = {});
    /// Waits for the reply and the streamer. Throws what the streamer threw, or else what the handle would.
    GenerationResult result();

private:
    static std::shared_ptr<StreamerBase> begin(const std::shared_ptr<ReplyChannel>& channel,
                                               std::shared_ptr<StreamerBase> streamer);

    std::shared_ptr<ReplyChannel> channel_;
    const TextStreamer* text_;
};

using Call = BasicCall<GenerationHandle, Streamer>;

std::vector<Outcome<GenerationResult>> deliver(const Call& call, const Tokenizer& tokenizer);
TextStream stream_text(GenerationHandle handle);

}  // namespace vinostream
