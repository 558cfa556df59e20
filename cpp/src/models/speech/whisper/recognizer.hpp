#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include "engine/engine.hpp"
#include "media/log_mel.hpp"
#include "models/speech/speech_model.hpp"
#include "models/speech/whisper/vocabulary.hpp"
#include "stream/channel.hpp"

namespace vinostream {

/// Unwinds a thread that works for a request which has been stopped, or for a pipeline which has been closed.
struct Interrupted {};

/// What all the requests of one pipeline share: the engine, and their turns on it.
class Recognizer : public std::enable_shared_from_this<Recognizer> {
public:
    /// Enough for the decoder's steps to batch well. Each holds a cross-attention cache of 10 MB or more.
    static constexpr std::size_t kMaxWindows = 8;
    /// Recordings that are open at once. Each takes a thread and a few megabytes.
    static constexpr std::size_t kMaxRecordings = 32;

    /// The right to have one window in the engine, until the last copy goes.
    using Slot = std::shared_ptr<void>;

    Recognizer(const std::shared_ptr<SpeechModel>& model, WhisperVocabulary vocabulary, const SchedulerConfig& config);

    Engine& engine() { return engine_; }
    const WhisperVocabulary& vocabulary() const { return vocabulary_; }
    std::size_t alignment_heads() const { return alignment_heads_; }
    std::shared_ptr<AudioWindow> make_window(std::span<const float> samples) const;

    /// Slots go in the order of asking, so a short clip does not wait for a long recording to end.
    Slot acquire_slot(const std::stop_token& stop);

    /// Counts `channel` as a request until it ends, and cancels it on `close`.
    void track(const std::shared_ptr<Channel>& channel);
    /// Runs `job` on a thread of its own as soon as there is room for another recording.
    void enqueue(std::function<void()> job);

    PipelineMetrics metrics();
    void close();

private:
    void work();

    const WhisperVocabulary vocabulary_;
    const LogMel log_mel_;
    const std::size_t alignment_heads_;
    /// The engine owns the model, so that closing it frees the weights.
    const std::weak_ptr<SpeechModel> model_;
    Engine engine_;
    const HomeProcess home_;

    std::mutex mutex_;
    std::condition_variable_any slot_freed_;
    std::list<std::stop_token> waiting_for_slot_;
    std::size_t free_slots_ = kMaxWindows;
    std::deque<std::function<void()>> jobs_;
    std::size_t workers_ = 0;
    std::list<std::weak_ptr<Channel>> channels_;
    bool closed_ = false;
};

}  // namespace vinostream
