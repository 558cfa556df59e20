#include "vinostream/generation_handle.hpp"

#include "stream/channel.hpp"

namespace vinostream {

struct GenerationHandle::Owner {
    std::shared_ptr<Channel> channel;

    ~Owner() { channel->abort(GenerationStatus::CANCEL); }
};

GenerationHandle::GenerationHandle(std::shared_ptr<Channel> channel) : owner_(new Owner{std::move(channel)}) {}

const std::shared_ptr<Channel>& GenerationHandle::channel() const {
    return owner_->channel;
}

GenerationStatus GenerationHandle::get_status() const {
    return channel()->status();
}

RequestStatus GenerationHandle::request_status() const {
    return channel()->request_status();
}

bool GenerationHandle::can_read() const {
    return channel()->can_read();
}

std::vector<GenerationOutput> GenerationHandle::read(Timeout timeout) {
    while (true) {  // again only if another thread read first
        if (!wait_readable(timeout)) throw TimeoutError();
        const bool ended = is_finished();
        if (std::vector<GenerationOutput> outputs = channel()->read(); ended || !outputs.empty()) return outputs;
    }
}

std::vector<GenerationOutput> GenerationHandle::read_all() {
    wait();
    return channel()->read();
}

GenerationResult GenerationHandle::result(Timeout timeout) const {
    if (!wait(timeout)) throw TimeoutError();
    return channel()->result();
}

bool GenerationHandle::wait(Timeout timeout) const {
    return channel()->wait_until_ended(timeout);
}

bool GenerationHandle::wait_readable(Timeout timeout) const {
    return channel()->wait_until_readable(timeout);
}

void GenerationHandle::stop() {
    channel()->abort(GenerationStatus::STOP);
}

void GenerationHandle::cancel() {
    channel()->abort(GenerationStatus::CANCEL);
}

}  // namespace vinostream
