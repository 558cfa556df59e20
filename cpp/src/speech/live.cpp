#include <algorithm>

#include "speech/captioner.hpp"
#include "speech/transcriber.hpp"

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

bool is_only_a_guess(const LiveEvent& event) {
    return event.stable.empty() && !event.speech_started && !event.speech_stopped && event.warnings.empty() &&
           !event.speaker;
}

}  // namespace

/// A channel of events, with the audio that waits to become them. It may never end, so it drops what was read.
class LiveSession final : public Channel<LiveEvent> {
public:
    explicit LiveSession(std::shared_ptr<EventLoop> loop) : fed_(std::move(loop)) {
        listen([this](bool ended) {
            if (!ended) return true;
            backlog_ = {};
            writable_.notify_all();
            return false;
        });
    }

    Async<> run(ModelRouter& router, VadFactory make_vad, std::shared_ptr<TurnModel> turn_model,
                std::shared_ptr<SpeakerNetworks> speakers, WhisperGenerationConfig config, LiveOptions options,
                std::optional<std::size_t> threads) {
        Captioner captioner(router, make_vad(), std::move(turn_model), config, options, stop_token(),
                            [this](LiveEvent event) { push(std::move(event)); });
        if (speakers) {
            const ClipContext context{config, stop_token(), Priority::interactive};
            SpeakerTracker tracker = co_await make_tracker(*speakers, make_vad, context);
            captioner.label_speakers(speakers, std::move(tracker));
        }
        set_request_status(RequestStatus::RUNNING);
        for (Part part; !part.is_last;) {
            while (!take(part)) co_await fed_.wait(stop_token());
            const Claim claim(threads);
            const Clock::time_point start = Clock::now();
            co_await captioner.hear(part.samples);
            if (part.is_last)
                co_await captioner.finish();
            else if (part.caught_up)
                co_await captioner.update();
            note_lag(Seconds(Clock::now() - start).count(), static_cast<double>(part.samples.size()) / kSampleRate);
        }
        finish(RequestStatus::COMPLETED);
    }

    double lag() {
        const auto guard = lock();
        return has_ended() ? 0 : lag_;
    }

private:
    friend class LiveTranscriber;
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;

    struct Part {
        std::vector<float> samples;
        bool caught_up = false, is_last = false;
    };

    bool take(Part& part) {
        const auto guard = lock();
        if (has_ended() || (!finished_ && backlog_.empty())) return false;
        part.caught_up = backlog_.size() <= kLargestPart;
        part.is_last = part.caught_up && finished_;
        const std::size_t count = std::min(backlog_.size(), kLargestPart);
        part.samples.assign(backlog_.begin(), backlog_.begin() + count);
        backlog_.erase(backlog_.begin(), backlog_.begin() + count);
        writable_.notify_all();
        return true;
    }

    /// A moving mean over the audio, in which no single wait, as for a model to load, weighs much. Audio that comes
    /// faster than it is spoken says nothing of the load.
    void note_lag(double seconds, double audio_seconds) {
        constexpr double kMemory = 5, kLongestWait = 3, kJitter = 1;
        const bool is_paced = audio_seconds <= std::exchange(last_seconds_, seconds) + kJitter;
        const auto guard = lock();
        lag_ += ((is_paced ? std::min(seconds, kLongestWait) : 0) - lag_) * std::min(audio_seconds / kMemory, 0.5);
    }

    void push(LiveEvent event) {
        auto guard = lock();
        if (has_ended()) return;
        // An unread guess is out of date now, so a reader who stays away costs no more memory than the text.
        if (!steps_.empty() && is_only_a_guess(steps_.back()[0])) steps_.pop_back();
        steps_.push_back({std::move(event)});
        announce(std::move(guard), 1);
    }

    bool wait_writable(std::unique_lock<std::mutex>& guard, Timeout timeout) {
        return wait_until(writable_, guard, timeout,
                          [this] { return has_ended() || finished_ || backlog_.size() < kLongestBacklog; });
    }

    const Event fed_;
    std::condition_variable writable_;
    std::deque<float> backlog_;
    bool finished_ = false;
    double lag_ = 0, last_seconds_ = 0;
};

LiveTranscriber Transcriber::listen(const WhisperGenerationConfig& config, const LiveOptions& options) {
    require_seconds("end_of_turn_pause", options.end_of_turn_pause, 0.1);
    require_seconds("update_interval", options.update_interval, 0.1);
    if (options.short_pause) require_seconds("short_pause", *options.short_pause, 0.1);
    if (options.max_turn_pause) require_seconds("max_turn_pause", *options.max_turn_pause, 0.1);
    if (config.start > 0 || config.end || config.channels != ChannelChoice(Channels::mix))
        throw std::invalid_argument("start, end and channels choose a part of a recording, not of live audio");
    router->require_open();
    const std::shared_ptr<SpeakerNetworks> speakers = speaker_networks_for(config);
    std::shared_ptr<TurnModel> turn_model;
    if (options.max_turn_pause > options.end_of_turn_pause) {
        std::call_once(turn_model_is_loaded_, [this] { turn_model_ = load_turn_model_(); });
        turn_model = turn_model_;
    }
    const auto session = std::make_shared<LiveSession>(loop_);
    requests.add(session);
    loop_->spawn([=, self = shared_from_this()] {
        return run_for(*session, session->run(*self->router, self->make_vad_, turn_model, speakers, config, options,
                                              self->threads));
    });
    const std::lock_guard lock(mutex_);
    std::erase_if(sessions_, [](const auto& other) { return other.expired(); });
    sessions_.push_back(session);
    return LiveTranscriber(session);
}

double Transcriber::live_lag() const {
    const std::lock_guard lock(mutex_);
    double longest = 0;
    for (const auto& entry : sessions_)
        if (const auto session = entry.lock()) longest = std::max(longest, session->lag());
    return longest;
}

LiveTranscriber::LiveTranscriber(std::shared_ptr<LiveSession> session)
    : handle_(session), session_(std::move(session)) {}

void LiveTranscriber::feed(std::span<const float> samples) {
    require_finite(samples);
    LiveSession& session = *session_;
    std::unique_lock lock = session.lock();
    do {
        session.wait_writable(lock, {});
        if (session.error_) std::rethrow_exception(session.error_);
        if (session.finished_) throw Error("audio cannot be fed after finish()");
        if (session.has_ended()) throw Error("the live transcriber or its pipeline is closed");
        const std::span<const float> part = samples.first(std::min(samples.size(), kLargestPart));
        session.backlog_.insert(session.backlog_.end(), part.begin(), part.end());
        samples = samples.subspan(part.size());
        session.fed_.notify();
    } while (!samples.empty());
}

bool LiveTranscriber::wait_writable(Timeout timeout) const {
    std::unique_lock lock = session_->lock();
    return session_->wait_writable(lock, timeout);
}

void LiveTranscriber::finish() {
    const std::unique_lock lock = session_->lock();
    session_->finished_ = true;
    session_->writable_.notify_all();
    session_->fed_.notify();
}

std::optional<LiveEvent> LiveTranscriber::read() {
    for (LiveSession& session = *session_;;) {  // again only if another thread read first
        wait_readable();
        const std::unique_lock lock = session.lock();
        if (!session.steps_.empty()) {
            LiveEvent event = std::move(session.steps_.front()[0]);
            session.steps_.pop_front();
            return event;
        }
        if (session.error_) std::rethrow_exception(session.error_);
        if (session.has_ended()) return std::nullopt;
    }
}

}  // namespace vinostream
