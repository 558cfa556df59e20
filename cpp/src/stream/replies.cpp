#include "stream/replies.hpp"

#include <algorithm>
#include <set>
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

void throw_if_ignored(const GenerationHandle& handle) {
    if (handle.get_status() == GenerationStatus::IGNORED) handle.result();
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
        if (piece.empty() && ended) piece = text_.flush();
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

class RunningCall {
public:
    RunningCall(const Call& call, const Tokenizer& tokenizer)
        : call_(call), outcomes_(call.inputs), handles_(call.inputs), deliveries_(call.inputs) {
        for (const Streamer& streamer : call.streamers) streamers_.push_back(streamer.resolve(tokenizer));
        unstarted_.insert(streamers_.begin(), streamers_.end());
    }

    /// Whatever is still running has been given up.
    ~RunningCall() {
        const Interruptible uninterrupted(nullptr);
        for (const auto& delivery : deliveries_)
            if (delivery) delivery->thread.cancel();
        requests_->cancel();
        end_unstarted();
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
        for (std::size_t i = 0; i < deliveries_.size(); ++i)
            if (deliveries_[i] && streamers_[i]->may_outlive_call() &&
                !deliveries_[i]->thread.wait(deadline - std::chrono::steady_clock::now()))
                deliveries_[i]->thread.abandon();
    }

    std::vector<Outcome<GenerationResult>> run() {
        require_one_each("streamer", streamers_.size(), call_.inputs);
        if (unstarted_.size() - unstarted_.count(nullptr) + std::ranges::count(streamers_, nullptr) < streamers_.size())
            throw std::invalid_argument("one streamer cannot serve several inputs");
        streamers_.resize(call_.inputs);

        std::vector<std::function<GenerationHandle()>> submit(call_.inputs);
        for_each_sound([&](std::size_t i) { submit[i] = call_.prepare(i); });
        for_each_sound([&](std::size_t i) {
            requests_->add(handles_[i].emplace(submit[i]()).channel());
            throw_if_ignored(*handles_[i]);
        });
        const auto cancel_all = [requests = call_.return_exceptions ? nullptr : requests_] {
            if (requests) requests->cancel();
        };
        for_each_sound([&](std::size_t i) {
            if (!streamers_[i]) return;
            deliveries_[i] = std::make_unique<ReplyDelivery>(*handles_[i], streamers_[i], cancel_all);
            unstarted_.erase(streamers_[i]);
        });
        end_unstarted();

        // Waiting stands apart, since an interruption is no input's failure.
        for (std::size_t i = 0; i < call_.inputs; ++i) {
            if (!handles_[i]) continue;
            for (; call_.step && !handles_[i]->is_finished(); Interruptible::check()) call_.step();
            deliveries_[i] ? deliveries_[i]->thread.wait({}) : handles_[i]->wait();
            attempt(i, [&](std::size_t) {
                outcomes_[i] = deliveries_[i] ? deliveries_[i]->result() : handles_[i]->result();
                deliveries_[i].reset();
            });
        }
        return std::move(outcomes_);
    }

private:
    void attempt(std::size_t input, const std::function<void(std::size_t)>& work) {
        try {
            work(input);
        } catch (const std::exception&) {
            if (!call_.return_exceptions) throw;
            outcomes_[input] = std::current_exception();
            handles_[input].reset();
        }
    }

    void for_each_sound(const std::function<void(std::size_t)>& work) {
        for (std::size_t i = 0; i < call_.inputs; ++i)
            if (std::holds_alternative<GenerationResult>(outcomes_[i])) attempt(i, work);
    }

    void end_unstarted() {
        for (const auto& streamer : std::exchange(unstarted_, {})) {
            try {
                if (streamer) streamer->end();
            } catch (...) {  // the first error is the one to report
            }
        }
    }

    const Call& call_;
    const std::shared_ptr<RequestGroup> requests_ = std::make_shared<RequestGroup>();
    std::vector<std::shared_ptr<StreamerBase>> streamers_;
    std::set<std::shared_ptr<StreamerBase>> unstarted_;
    std::vector<Outcome<GenerationResult>> outcomes_;
    std::vector<std::optional<GenerationHandle>> handles_;
    std::vector<std::unique_ptr<ReplyDelivery>> deliveries_;
};

}  // namespace

ReplyDelivery::ReplyDelivery(const GenerationHandle& handle, const std::shared_ptr<StreamerBase>& streamer,
                             std::function<void()> on_error)
    : Delivery(std::shared_ptr<Channel<ReplyItem>>(handle.channel()), begin(*handle.channel(), streamer), tokens_in,
               std::move(on_error)),
      channel_(handle.channel()),
      text_(streamer->text_streamer()) {}

std::shared_ptr<StreamerBase> ReplyDelivery::begin(const ReplyChannel& channel,
                                                   std::shared_ptr<StreamerBase> streamer) {
    require_one_sequence(channel);
    if (TextStreamer* text = streamer->text_streamer()) text->begin(channel.format());
    return streamer;
}

GenerationResult ReplyDelivery::result() {
    const std::optional<Cut> cut = finish();
    return cut && text_ ? channel_->result(cut->status, text_->delivered_) : channel_->result(cut);
}

std::vector<Outcome<GenerationResult>> deliver(const Call& call, const Tokenizer& tokenizer) {
    return RunningCall(call, tokenizer).run();
}

void require_one_each(const std::string& name, std::size_t given, std::size_t inputs) {
    if (given != 0 && given != inputs)
        throw std::invalid_argument(name + " must be one for each of the " + std::to_string(inputs) + " inputs, not " +
                                    std::to_string(given));
}

TextStream stream_text(GenerationHandle handle) {
    require_one_sequence(*handle.channel());
    throw_if_ignored(handle);
    auto source = std::make_unique<TextSource>(handle.channel());
    return {std::move(handle), std::move(source)};
}

}  // namespace vinostream
