#include "vinostream/streamer.hpp"

#include <stdexcept>

#include "stream/reply_channel.hpp"

namespace vinostream {

StreamingStatus StreamerBase::write(Token) {
    throw std::logic_error("a streamer must override put or write");
}

StreamingStatus StreamerBase::answer_after_end() {
    return text_streamer() ? text_streamer()->get_streaming_status() : StreamingStatus::RUNNING;
}

void StreamerBase::drop_withheld() {
    if (TextStreamer* text = text_streamer()) text->silenced_ = true;
}

TextStreamer::TextStreamer(const Tokenizer& tokenizer, TextCallback callback)
    : tokenizer_(tokenizer), callback_(std::move(callback)) {}

TextStreamer::~TextStreamer() = default;

void TextStreamer::begin(const ReplyFormat& format, std::shared_ptr<ReplyChannel> channel) {
    ReplyFormat own = format;
    own.tokenizer = tokenizer_;
    text_ = std::make_unique<ReplyText>(std::move(own));
    channel_ = std::move(channel);
    delivered_.clear();
    status_ = StreamingStatus::RUNNING;
    silenced_ = false;
}

StreamingStatus TextStreamer::write(Token token) {
    if (!text_) begin({tokenizer_});
    deliver(text_->push(token));
    return status_;
}

void TextStreamer::end() {
    const auto channel = std::move(channel_);
    if (const std::unique_ptr<ReplyText> text = std::move(text_)) deliver(text->flush(!channel || channel->is_whole()));
}

void TextStreamer::deliver(const std::string& piece) {
    if (piece.empty() || silenced_ || status_ != StreamingStatus::RUNNING) return;
    delivered_ += piece;
    try {
        status_ = callback_(piece);
    } catch (...) {
        status_ = StreamingStatus::CANCEL;
        throw;
    }
}

std::shared_ptr<StreamerBase> Streamer::resolve(const Tokenizer& tokenizer) const {
    return callback_ ? std::make_shared<TextStreamer>(tokenizer, *callback_) : streamer_;
}

}  // namespace vinostream
