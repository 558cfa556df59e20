#include "speech/live_session.hpp"

#include <algorithm>
#include <thread>

#include "speech/captioner.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kLongestBacklog = 120 * kSampleRate;
/// A backlog is worked off in parts, so that `feed` can go on meanwhile.
constexpr std::size_t kLargestPart = 10 * kSampleRate;

void require_seconds(const char* name, double value, double least) {
    if (!(value >= least && value <= 20))
        throw std::invalid_argument(std::string(name) + " must be from " + std::to_string(least).substr(0, 3) +
                                    " to 20 seconds, not " + std::to_string(value));
}

template <class Predicate>
bool wait_for(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock, Timeout timeout,
              Predicate holds) {
    if (timeout) return changed.wait_for(lock, *timeout, holds);
    changed.wait(lock, holds);
    return true;
}

}  // namespace

LiveSession::LiveSession(const Tokenizer& tokenizer) : channel_(std::make_shared<Channel>(ReplyFormat{tokenizer})) {
    channel_->subscribe([stop = stop_](std::span<const Token>, bool) mutable { return !stop.request_stop(); });
}

std::shared_ptr<LiveSession> LiveSession::start(const std::shared_ptr<Recognizer>& recognizer,
                                                const WhisperGenerationConfig& config, const LiveOptions& options) {
    require_seconds("end_of_turn_pause", options.end_of_turn_pause, 0.1);
    require_seconds("update_interval", options.update_interval, 0.1);
    const auto session = std::make_shared<LiveSession>(recognizer->vocabulary().tokenizer);
    recognizer->track(session->channel_);
    std::thread([=] {
        try {
            session->run(*recognizer, config, options);
            session->end(nullptr);
        } catch (const Interrupted&) {
            session->end(nullptr);
        } catch (...) {
            session->end(std::current_exception());
        }
    }).detach();
    return session;
}

void LiveSession::run(Recognizer& recognizer, const WhisperGenerationConfig& config, const LiveOptions& options) {
    Captioner captioner(recognizer, config, options, stop_.get_token(),
                        [this](LiveEvent event) { push(std::move(event)); });
    while (true) {
        std::unique_lock guard = lock();
        changed_.wait(guard, stop_.get_token(), [this] { return finished_ || backlog_.size() >= kFrameSamples; });
        if (stop_.stop_requested()) return;
        const bool caught_up = backlog_.size() <= kLargestPart, last = caught_up && finished_;
        const std::size_t count =
            last ? backlog_.size() : std::min(backlog_.size(), kLargestPart) / kFrameSamples * kFrameSamples;
        const std::vector<float> samples(backlog_.begin(), backlog_.begin() + count);
        backlog_.erase(backlog_.begin(), backlog_.begin() + count);
        changed_.notify_all();
        guard.unlock();

        captioner.hear(samples);
        if (last) return captioner.end_turn();
        if (caught_up) captioner.update();
    }
}

void LiveSession::push(LiveEvent event) {
    const std::unique_lock guard = lock();
    if (ended_) return;
    // An unread guess is out of date now, so a reader who stays away costs no more memory than the text.
    if (!events_.empty() && events_.back().stable.empty() && !events_.back().end_of_turn) events_.pop_back();
    events_.push_back(std::move(event));
    announce();
}

void LiveSession::end(std::exception_ptr error) {
    channel_->abort(GenerationStatus::CANCEL);
    const std::unique_lock guard = lock();
    if (std::exchange(ended_, true)) return;
    error_ = std::move(error);
    backlog_ = {};
    announce();
}

void LiveSession::announce() {
    changed_.notify_all();
    for (const auto& waiter : std::exchange(waiters_, {})) waiter();
}

std::unique_lock<std::mutex> LiveSession::lock() {
    home_.require();
    return std::unique_lock(mutex_);
}

bool LiveSession::is_writable() const {
    return ended_ || finished_ || backlog_.size() < kLongestBacklog;
}

LiveTranscriber::~LiveTranscriber() {
    if (session_ && session_->home_.is_here()) close();
}

void LiveTranscriber::feed(std::span<const float> samples) {
    require_finite(samples);
    LiveSession& session = *session_;
    std::unique_lock lock = session.lock();
    do {
        session.changed_.wait(lock, [&] { return session.is_writable(); });
        if (session.error_) std::rethrow_exception(session.error_);
        if (session.finished_) throw Error("audio cannot be fed after finish()");
        if (session.ended_) throw Error("the live transcriber or its pipeline is closed");
        const std::span<const float> part = samples.first(std::min(samples.size(), kLargestPart));
        session.backlog_.insert(session.backlog_.end(), part.begin(), part.end());
        samples = samples.subspan(part.size());
        session.changed_.notify_all();
    } while (!samples.empty());
}

bool LiveTranscriber::wait_writable(Timeout timeout) const {
    std::unique_lock lock = session_->lock();
    return wait_for(session_->changed_, lock, timeout, [this] { return session_->is_writable(); });
}

void LiveTranscriber::finish() {
    const std::unique_lock lock = session_->lock();
    session_->finished_ = true;
    session_->changed_.notify_all();
}

void LiveTranscriber::close() {
    session_->home_.require();
    session_->end(nullptr);
}

std::optional<LiveEvent> LiveTranscriber::read() {
    LiveSession& session = *session_;
    std::unique_lock lock = session.lock();
    session.changed_.wait(lock, [&] { return session.is_readable(); });
    if (session.events_.empty()) {
        if (session.error_) std::rethrow_exception(session.error_);
        return std::nullopt;
    }
    LiveEvent event = std::move(session.events_.front());
    session.events_.pop_front();
    return event;
}

bool LiveTranscriber::wait_readable(Timeout timeout) const {
    std::unique_lock lock = session_->lock();
    return wait_for(session_->changed_, lock, timeout, [this] { return session_->is_readable(); });
}

void LiveTranscriber::when_readable(std::function<void()> function) {
    const std::unique_lock lock = session_->lock();
    session_->waiters_.push_back(std::move(function));
    if (session_->is_readable()) session_->announce();
}

}  // namespace vinostream
