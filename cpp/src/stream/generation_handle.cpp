#include "vinostream/generation_handle.hpp"

#include "stream/reply_channel.hpp"

namespace vinostream {

RequestHandle::RequestHandle(const std::shared_ptr<RequestState>& request)
    : request_(request.get(), [request](RequestState*) { request->abort(GenerationStatus::CANCEL); }) {}

GenerationStatus RequestHandle::get_status() const {
    return request_->status();
}

RequestStatus RequestHandle::request_status() const {
    return request_->request_status();
}

bool RequestHandle::can_read() const {
    const auto lock = request_->lock();
    return request_->has_unread();
}

bool RequestHandle::wait(Timeout timeout) const {
    auto lock = request_->lock();
    return wait_until(request_->ended_, lock, timeout, [this] { return is_finished(); });
}

bool RequestHandle::wait_readable(Timeout timeout) const {
    auto lock = request_->lock();
    return wait_until(request_->readable_, lock, timeout, [this] { return is_finished() || request_->has_unread(); });
}

void RequestHandle::when_finished(std::function<void()> function) const {
    request_->listen([function = std::move(function)](bool ended) {
        if (ended) function();
        return true;
    });
}

void RequestHandle::when_readable(std::function<void()> function) const {
    request_->listen([request = request_.get(), function = std::move(function)](bool ended) {
        const bool readable = ended || request->has_unread();
        if (readable) function();
        return !readable;
    });
}

void RequestHandle::stop() {
    request_->abort(GenerationStatus::STOP);
}

void RequestHandle::cancel() {
    request_->abort(GenerationStatus::CANCEL);
}

GenerationHandle::GenerationHandle(std::shared_ptr<ReplyChannel> channel)
    : RequestHandle(channel), channel_(std::move(channel)) {}

std::vector<GenerationOutput> GenerationHandle::read(Timeout timeout) {
    return read_when_ready(timeout, [this] { return channel_->read(); });
}

std::vector<GenerationOutput> GenerationHandle::read_all() {
    wait();
    return channel_->read();
}

GenerationResult GenerationHandle::result(Timeout timeout) const {
    if (!wait(timeout)) throw TimeoutError();
    return channel_->result();
}

}  // namespace vinostream
