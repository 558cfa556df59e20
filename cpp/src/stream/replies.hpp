#pragma once

#include "stream/delivery.hpp"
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
    static std::shared_ptr<StreamerBase> begin(const ReplyChannel& channel, std::shared_ptr<StreamerBase> streamer);

    std::shared_ptr<ReplyChannel> channel_;
    const TextStreamer* text_;
};

/// One call of `generate`.
struct Call {
    std::size_t inputs;
    /// Checks an input, and gives the function that queues it. Nothing is queued until every input has been checked.
    std::function<std::function<GenerationHandle()>(std::size_t input)> prepare;
    /// One for each input, or none at all. Each is ended once, whatever happens.
    std::vector<Streamer> streamers;
    /// Otherwise the first exception cancels the rest and is thrown.
    bool return_exceptions = false;
    /// Drives an engine that has no thread.
    std::function<void()> step;
};

std::vector<Outcome<GenerationResult>> deliver(const Call& call, const Tokenizer& tokenizer);
TextStream stream_text(GenerationHandle handle);

/// The results of a call that throws its exceptions.
template <class Result>
std::vector<Result> results_of(std::vector<Outcome<Result>> outcomes) {
    std::vector<Result> results;
    for (Outcome<Result>& outcome : outcomes) results.push_back(std::get<Result>(std::move(outcome)));
    return results;
}

/// Throws `std::invalid_argument` unless there are `inputs` of them, or none.
void require_one_each(const std::string& name, std::size_t given, std::size_t inputs);

}  // namespace vinostream
