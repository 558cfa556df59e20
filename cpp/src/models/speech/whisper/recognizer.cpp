#include "models/speech/whisper/recognizer.hpp"

#include <thread>

#include "media/samples.hpp"

namespace vinostream {

Recognizer::Recognizer(const std::shared_ptr<SpeechModel>& model, WhisperVocabulary vocabulary,
                       const SchedulerConfig& config)
    : vocabulary_(std::move(vocabulary)),
      log_mel_(model->mel_bins()),
      alignment_heads_(model->alignment_heads()),
      model_(model),
      engine_(model, vocabulary_.tokenizer, config) {
    engine_.start();
}

std::shared_ptr<AudioWindow> Recognizer::make_window(std::span<const float> samples) const {
    const std::shared_ptr<SpeechModel> model = model_.lock();
    if (!model) throw Interrupted{};
    const std::size_t frames = (samples.size() + kFrameSamples - 1) / kFrameSamples;
    return model->make_window(log_mel_(samples, model->padded_frames(frames)));
}

Recognizer::Slot Recognizer::acquire_slot(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto place = waiting_for_slot_.insert(waiting_for_slot_.end(), stop);
    const bool granted =
        slot_freed_.wait(lock, stop, [&] { return free_slots_ > 0 && place == waiting_for_slot_.begin(); });
    waiting_for_slot_.erase(place);
    slot_freed_.notify_all();
    if (!granted) throw Interrupted{};
    --free_slots_;
    return {nullptr, [self = shared_from_this()](void*) {
                const std::lock_guard guard(self->mutex_);
                ++self->free_slots_;
                self->slot_freed_.notify_all();
            }};
}

void Recognizer::track(const std::shared_ptr<Channel>& channel) {
    engine_.require_open();
    std::unique_lock lock(mutex_);
    const auto entry = channels_.insert(channels_.end(), channel);
    const bool closed = closed_;
    lock.unlock();
    channel->subscribe([recognizer = weak_from_this(), entry](std::span<const Token>, bool ended) {
        if (const auto self = ended ? recognizer.lock() : nullptr) {
            const std::lock_guard guard(self->mutex_);
            self->channels_.erase(entry);
        }
        return !ended;
    });
    if (closed) channel->abort(GenerationStatus::CANCEL);
}

void Recognizer::enqueue(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (workers_ < kMaxRecordings) {
        // Detached, because a source may block for ever, and neither `close` nor a cancelled request waits for that.
        std::thread([self = shared_from_this()] { self->work(); }).detach();
        ++workers_;
    }
    jobs_.push_back(std::move(job));
}

void Recognizer::work() {
    std::unique_lock lock(mutex_);
    while (!jobs_.empty()) {
        std::function<void()> job = std::move(jobs_.front());
        jobs_.pop_front();
        lock.unlock();
        std::exchange(job, nullptr)();
        lock.lock();
    }
    --workers_;
}

PipelineMetrics Recognizer::metrics() {
    PipelineMetrics metrics = engine_.metrics();
    const std::lock_guard lock(mutex_);
    metrics.requests = channels_.size();
    return metrics;
}

void Recognizer::close() {
    if (home_.is_here()) {
        std::unique_lock lock(mutex_);
        closed_ = true;
        const std::list<std::weak_ptr<Channel>> channels = channels_;
        lock.unlock();
        for (const auto& entry : channels)
            if (const auto channel = entry.lock()) channel->abort(GenerationStatus::CANCEL);
    }
    engine_.close();
}

}  // namespace vinostream
