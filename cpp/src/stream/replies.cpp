#include "stream/replies.hpp"

#include <stdexcept>

namespace vinostream {
namespace {

void require_one_sequence(const ReplyChannel& channel) {
    if (channel.sequences() > 1)
        throw std::invalid_argument(
            "one stream cannot carry several sequences: set num_return_sequences to 1, or submit");
}

std::vector<Token> tokens_in(std::span<const ReplyItem> step) {
    std::vector<Token> tokens;
    for (const ReplyItem& item : step)
        if (item.token) tokens.push_back(*item.token);
    return tokens;
}

class TextSource : public StreamSource<std::string, GenerationResult> {
public:
    explicit TextSource(std::shared_ptr<ReplyChannel> channel)
        : channel_(std::move(channel)), text_(channel_->format()) {}

    std::optional<std::string> take() override {
        const bool ended = channel_->has_ended();
        for (const GenerationOutput& output : channel_->read())
            tokens_.insert(tokens_.end(), output.tokens.begin(), output.tokens.end());

        std::string piece;
        for (; piece.empty() && !tokens_.empty(); tokens_.pop_front()) piece = text_.push(tokens_.front());
        if (piece.empty() && ended) piece = text_.flush(channel_->is_whole());
        if (piece.empty()) return std::nullopt;
        taken_ += piece;
        return piece;
    }

    GenerationResult whole_result() override { return channel_->result(); }
    GenerationResult taken_result(GenerationStatus status) override { return channel_->result(status, taken_); }

private:
    std::shared_ptr<ReplyChannel> channel_;
    std::deque<Token> tokens_;
    ReplyText text_;
    std::string taken_;
};

}  // namespace

ReplyDelivery::ReplyDelivery(const GenerationHandle& handle, const std::shared_ptr<StreamerBase>& streamer,
                             std::function<void()> on_error)
    : Delivery(std::shared_ptr<Channel<ReplyItem>>(handle.channel()), begin(handle.channel(), streamer), tokens_in,
               std::move(on_error)),
      channel_(handle.channel()),
      text_(streamer->text_streamer()) {}

std::shared_ptr<StreamerBase> ReplyDelivery::begin(const std::shared_ptr<ReplyChannel>& channel,
                                                   std::shared_ptr<StreamerBase> streamer) {
    require_one_sequence(*channel);
    if (TextStreamer* text = streamer->text_streamer()) text->begin(channel->format(), channel);
    return streamer;
}

GenerationResult ReplyDelivery::result() {
    const std::optional<Cut> cut = finish();
    return cut && text_ ? channel_->result(cut->status, text_->delivered_) : channel_->result(cut);
}

std::vector<Outcome<GenerationResult>> deliver(const Call& call, const Tokenizer& tokenizer) {
    std::vector<std::shared_ptr<StreamerBase>> streamers;
    for (const Streamer& streamer : call.streamers) streamers.push_back(streamer.resolve(tokenizer));
    return RunningCall<Call, StreamerBase, ReplyDelivery>(call, std::move(streamers)).run();
}

TextStream stream_text(GenerationHandle handle) {
    require_one_sequence(*handle.channel());
    throw_if_ignored(handle);
    auto source = std::make_unique<TextSource>(handle.channel());
    return {std::move(handle), std::move(source)};
}

}  // namespace vinostream
