#pragma once

#include "platform/event_loop.hpp"
#include "speech/endpointer.hpp"
#include "speech/router.hpp"
#include "speech/script.hpp"
#include "speech/transcription.hpp"
#include "speech/voiceprints.hpp"
#include "vinostream/live_transcriber.hpp"

namespace vinostream {

/// How soon the caller wants text.
enum class Pace {
    /// Only the end counts, so windows batch from the start.
    kWhole,
    /// The first window is decoded before any other is encoded.
    kWindows,
    /// As `kWindows`, and a recording that fits one window comes token by token.
    kTokens,
};

/// What all the recordings and live sessions of one pipeline share: its models, and their turns on them. Each is a
/// coroutine of one event loop.
class Transcriber : public std::enable_shared_from_this<Transcriber> {
public:
    /// Recordings that are open at once, not counting those whose source has stalled. Each takes a few megabytes.
    static constexpr std::size_t kMaxRecordings = 32;

    using TurnModelLoader = std::function<std::unique_ptr<TurnModel>()>;

    Transcriber(std::shared_ptr<ModelRouter> router, VadFactory make_vad, TurnModelLoader load_turn_model = {})
        : router(std::move(router)), make_vad_(std::move(make_vad)), load_turn_model_(std::move(load_turn_model)) {}

    /// Queues a recording. It is cut into windows, of which a few are in the engine at a time. It is bulk work if
    /// `priority` says so, or if it needs several windows. `script` hears each window before its words go out.
    std::shared_ptr<Transcription> transcribe(std::shared_ptr<AudioSource> source,
                                              const WhisperGenerationConfig& config, Pace pace,
                                              Priority priority = Priority::interactive,
                                              std::shared_ptr<Script> script = {});
    LiveTranscriber listen(const WhisperGenerationConfig& config, const LiveOptions& options);
    /// As `PipelineMetrics` has it.
    double live_lag() const;
    void set_speaker_networks(std::shared_ptr<SpeakerNetworks> networks);

    const std::shared_ptr<ModelRouter> router;
    const std::optional<std::size_t> threads = threads_of(router->describe());
    /// Enough for the decoder's steps to batch well. Each holds a cross-attention cache of 10 MB or more.
    const std::size_t max_windows = std::max<std::size_t>(8, threads.value_or(0) / 2);
    RequestGroup requests;

private:
    class Recording;
    /// Each priority has its own, so that a clip never queues behind bulk work.
    struct Turns {
        explicit Turns(std::size_t max_windows) : windows(max_windows) {}

        Semaphore recordings{kMaxRecordings}, windows;
    };
    Turns& turns(Priority priority) { return priority == Priority::bulk ? bulk_ : interactive_; }

    /// Null unless `config` needs them. Throws `std::invalid_argument` if it does, and there are none.
    std::shared_ptr<SpeakerNetworks> speaker_networks_for(const WhisperGenerationConfig& config) const;
    /// Transcribes the channels that `config` chooses, side by side.
    Async<> transcribe_channels(std::shared_ptr<AudioSource> source, Transcription& transcription,
                                const WhisperGenerationConfig& config, Pace pace, Priority priority,
                                SpeakerNetworks* speakers, Script* script);

    const VadFactory make_vad_;
    const TurnModelLoader load_turn_model_;
    std::once_flag turn_model_is_loaded_;
    std::shared_ptr<TurnModel> turn_model_;
    mutable std::mutex mutex_;
    std::shared_ptr<SpeakerNetworks> speaker_networks_;
    std::vector<std::weak_ptr<LiveSession>> sessions_;
    const std::shared_ptr<EventLoop> loop_ = std::make_shared<EventLoop>();
    Turns interactive_{max_windows}, bulk_{max_windows};
};

/// Awaits `work`, and ends `request` as it should if that throws.
Async<> run_for(RequestState& request, Async<> work);

}  // namespace vinostream
