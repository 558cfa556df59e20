#include "stream/delivery.hpp"

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "stream/channel.hpp"

namespace vinostream {
namespace {

GenerationStatus status_after(StreamingStatus answer) {
    return answer == StreamingStatus::STOP ? GenerationStatus::STOP : GenerationStatus::CANCEL;
}

void require_one_sequence(const GenerationHandle& handle) {
    if (handle.channel()->sequences() > 1)
        throw std::invalid_argument(
            "one stream cannot carry several sequences: set num_return_sequences to 1, or submit");
}

void throw_if_ignored(const GenerationHandle& handle) {
    if (handle.get_status() == GenerationStatus::IGNORED) handle.result();
}

class TextSource : public StreamSource<std::string, GenerationResult> {
public:
    explicit TextSource(std::shared_ptr<Channel> channel) : channel_(std::move(channel)), text_(channel_->format()) {}

    std::optional<std::string> take() override {
        const bool ended = channel_->has_ended();
        for (const GenerationOutput& output : channel_->read())
            tokens_.insert(tokens_.end(), output.tokens.begin(), output.tokens.end());

        std::string piece;
        for (; piece.empty() && !tokens_.empty(); tokens_.pop_front()) piece = text_.push(tokens_.front());
        if (piece.empty() && ended) piece = text_.flush();
        if (piece.empty()) return std::nullopt;
        taken_ += piece;
        return piece;
    }

    GenerationResult whole_result() override { return channel_->result(); }
    GenerationResult taken_result(GenerationStatus status) override { return channel_->result_up_to(taken_, status); }

private:
    std::shared_ptr<Channel> channel_;
    std::deque<Token> tokens_;
    ReplyText text_;
    std::string taken_;
};

void check_streamers(std::size_t count, const std::vector<std::shared_ptr<StreamerBase>>& streamers) {
    if (!streamers.empty() && streamers.size() != count)
        throw std::invalid_argument("streamer must be one for each input: there are " + std::to_string(count) +
                                    " inputs and " + std::to_string(streamers.size()) + " streamers");
    for (const auto& streamer : streamers)
        if (streamer && std::ranges::count(streamers, streamer) > 1)
            throw std::invalid_argument("one streamer cannot serve several inputs");
}

}  // namespace

Delivery::Delivery(GenerationHandle handle, std::shared_ptr<StreamerBase> streamer)
    : handle_(std::move(handle)), streamer_(std::move(streamer)) {
    if (!streamer_) return;
    require_one_sequence(handle_);
    const std::shared_ptr<Channel>& channel = handle_.channel();
    if (TextStreamer* text = streamer_->text_streamer()) text->begin(channel->format());
    wrapper_.emplace(streamer_, [channel](StreamingStatus answer) { channel->abort(status_after(answer)); });

    // The maker gets only the queue. If it held the streamer, it might be the one to run the streamer's destructor.
    const auto pass_on = [queue = wrapper_->queue()](std::span<const Token> tokens, bool ended) {
        if (!tokens.empty()) queue->push({tokens.begin(), tokens.end()});
        if (ended) queue->close();
        return true;
    };
    channel->subscribe(pass_on, /*replay=*/true);
    wrapper_->start();
}

Delivery::~Delivery() {
    if (!handle_.is_finished()) cancel();
}

bool Delivery::wait(Timeout timeout) {
    return wrapper_ ? wrapper_->wait(timeout) : handle_.wait(timeout);
}

GenerationResult Delivery::result() {
    if (!wrapper_) return handle_.result();
    wait();  // `end` closes the queue, which is the maker's to do
    wrapper_->end();
    const StreamingStatus answer = wrapper_->get_status();
    if (answer == StreamingStatus::RUNNING) return handle_.result();
    if (const TextStreamer* text = streamer_->text_streamer())
        return handle_.channel()->result_up_to(text->delivered_, status_after(answer));
    return handle_.channel()->result_up_to(wrapper_->delivered_tokens(), status_after(answer));
}

void Delivery::cancel() {
    if (wrapper_) wrapper_->cancel();
    handle_.cancel();
}

void Delivery::abandon() {
    if (wrapper_) wrapper_->abandon();
}

std::vector<GenerationResult> deliver(std::size_t count, const std::function<std::vector<GenerationHandle>()>& submit,
                                      const std::vector<Streamer>& streamers, const Tokenizer& tokenizer,
                                      const std::function<void()>& step) {
    std::vector<std::shared_ptr<StreamerBase>> targets;
    for (const Streamer& streamer : streamers) targets.push_back(streamer.resolve(tokenizer));

    std::deque<Delivery> deliveries;
    try {
        check_streamers(count, targets);
        const std::vector<GenerationHandle> handles = submit();
        for (const GenerationHandle& handle : handles) throw_if_ignored(handle);
        for (std::size_t i = 0; i < count; ++i)
            deliveries.emplace_back(handles[i], targets.empty() ? nullptr : targets[i]);
    } catch (...) {
        for (std::size_t i = deliveries.size(); i < targets.size(); ++i) {
            try {
                if (targets[i] && &*std::ranges::find(targets, targets[i]) == &targets[i]) targets[i]->end();
            } catch (...) {  // the first error is the one to report
            }
        }
        throw;
    }

    std::vector<GenerationResult> results;
    for (const Delivery& delivery : deliveries)
        while (step && !delivery.handle().is_finished()) step();
    for (Delivery& delivery : deliveries) results.push_back(delivery.result());
    return results;
}

TextStream stream_text(GenerationHandle handle) {
    require_one_sequence(handle);
    throw_if_ignored(handle);
    auto source = std::make_unique<TextSource>(handle.channel());
    return {std::move(handle), std::move(source)};
}

}  // namespace vinostream
