#include <deque>

#include "media/excerpt.hpp"
#include "speech/languages.hpp"
#include "speech/recognition.hpp"
#include "speech/source_reader.hpp"
#include "speech/transcriber.hpp"

namespace vinostream {
namespace {

/// What a recording leaves of a pipeline's windows, so that another can start at once.
constexpr std::size_t kSpareWindows = 2;

bool is_long(double seconds) {
    return seconds * kFramesPerSecond > WindowCutter::kMaxFrames;
}

/// Of a source with these channels, or with none the source itself.
std::vector<std::shared_ptr<AudioSource>> choose_channels(const std::shared_ptr<AudioSource>& source,
                                                          std::vector<std::shared_ptr<AudioSource>> channels,
                                                          const ChannelChoice& choice) {
    if (channels.empty()) channels = {source};
    const int* number = std::get_if<int>(&choice);
    if (!number) return channels;
    if (std::cmp_less(*number, channels.size())) return {channels[*number]};
    const std::string has = channels.size() == 1 ? "1 channel, number 0"
                                                 : std::to_string(channels.size()) + " channels, numbered 0 to " +
                                                       std::to_string(channels.size() - 1);
    throw std::invalid_argument("channels=" + std::to_string(*number) + " is not there: the audio has " + has);
}

}  // namespace

Async<> run_for(RequestState& request, Async<> work) {
    try {
        co_await work;
    } catch (const Interrupted&) {
        request.abort(GenerationStatus::CANCEL);
    } catch (...) {
        request.fail(std::current_exception());
    }
}

/// One channel of a recording, or the mix of all.
class Transcriber::Recording {
public:
    Recording(Transcriber& shared, Transcription& transcription, std::size_t side,
              const WhisperGenerationConfig& config, Pace pace, Priority priority, SpeakerNetworks* speakers,
              Script* script)
        : shared_(shared),
          transcription_(transcription),
          side_(side),
          config_(config),
          pace_(pace),
          speakers_(speakers),
          script_(script),
          priority_(priority) {}

    /// With `is_open`, its file has already waited for a turn.
    Async<> run(std::shared_ptr<AudioSource> source, bool is_open) {
        if (is_long(source->known_seconds().value_or(0))) priority_ = Priority::bulk;
        SourceReader reader(source, stop_);
        Async<> cutting = run_for(channel_, cut(reader, std::move(source), is_open));
        co_await cutting;
        co_await wait_until_at_most(0);
        transcription_.complete(side_);
    }

private:
    struct Job {
        std::size_t index;
        SpeechWindow window;
        bool token_by_token;
        Priority priority;
        /// Held between the clip's requests too, or bulk work would slip in there.
        std::unique_ptr<Claim> claim;
        Semaphore::Permit slot;
        /// Windows are heard side by side, but get their languages in order. These say that the one before has, and
        /// this.
        Event may_assign = Event(), assigned = Event();
    };

    Async<> cut(SourceReader& reader, std::shared_ptr<AudioSource> source, bool is_open) {
        co_await reader.wait_for_turn(shared_.turns(priority_).recordings, /*jump_queue=*/is_open);
        channel_.set_request_status(RequestStatus::RUNNING);
        const auto cutter = std::make_shared<WindowCutter>(std::move(source), shared_.make_vad_(), config_);
        Event assigned;
        assigned.notify();
        for (std::size_t index = 0; !cutter->exhausted();) {
            std::optional<SpeechWindow> window = co_await reader.advance(cutter);
            transcription_.extend_to(cutter->seconds());
            if (priority_ != Priority::bulk && is_long(cutter->seconds())) {
                priority_ = Priority::bulk;
                co_await reader.wait_for_turn(shared_.turns(priority_).recordings);
            }
            if (!window) continue;

            co_await wait_until_at_most(pace_ != Pace::kWhole && index == 1 ? 0
                                                                            : shared_.max_windows - kSpareWindows - 1);
            Job job{index++, std::move(*window), pace_ == Pace::kTokens && cutter->fits_one_window(), priority_};
            if (job.priority == Priority::interactive) job.claim = std::make_unique<Claim>(shared_.threads);
            job.slot = co_await shared_.turns(job.priority).windows.acquire(stop_);
            job.may_assign = std::exchange(assigned, job.assigned);
            in_flight_.push_back(run_for(channel_, transcribe(std::move(job))));
        }
    }

    Async<> wait_until_at_most(std::size_t count) {
        for (; in_flight_.size() > count; in_flight_.pop_front()) {
            Async<>& oldest = in_flight_.front();
            co_await oldest;
        }
    }

    Async<> transcribe(Job given) {
        const Job job = std::move(given);  // a parameter would hold its slot until the coroutine is dropped
        const Clip& clip = job.window.clip;
        const ClipContext context{config_, stop_, job.priority};
        const bool is_one_language =
            script_ && script_->is_latin() && shared_.router->only_detects(named_languages(config_), context);
        IdentifiedClip identified = co_await identify_languages(*shared_.router, clip, context, !is_one_language);
        co_await job.may_assign.wait(stop_);
        const std::vector<LanguageRun> runs = languages_.assign(identified.parts);
        job.assigned.notify();

        TokenSink sink;
        if (job.token_by_token)
            sink = [this](Token token, float log_prob) {
                channel_.publish({.tokens = {token}, .log_probs = {log_prob}});
            };
        Async<Hypothesis> recognition =
            recognize_clip(*shared_.router, clip, context, std::move(identified), runs, {}, sink);
        Hypothesis hypothesis = co_await recognition;
        if (script_) script_->hear(clip, hypothesis);
        std::vector<SpeakerRun> voices;
        if (speakers_) voices = co_await find_runs(*speakers_, clip, hypothesis, context);
        transcription_.add(side_, job.index,
                           {std::move(hypothesis), job.window.hand_over, job.token_by_token, std::move(voices)});
    }

    Transcriber& shared_;
    Transcription& transcription_;
    const std::size_t side_;
    ReplyChannel& channel_ = *transcription_.channel();
    const std::stop_token stop_ = channel_.stop_token();
    const WhisperGenerationConfig& config_;
    const Pace pace_;
    SpeakerNetworks* const speakers_;
    Script* const script_;

    Priority priority_;
    LanguageTracker languages_;
    std::deque<Async<>> in_flight_;
};

Async<> Transcriber::transcribe_channels(std::shared_ptr<AudioSource> source, Transcription& transcription,
                                         const WhisperGenerationConfig& config, Pace pace, Priority priority,
                                         SpeakerNetworks* speakers, Script* script) {
    std::optional<SpeakerTracker> tracker;
    if (speakers) {
        const ClipContext context{config, transcription.channel()->stop_token(), priority};
        tracker = co_await make_tracker(*speakers, make_vad_, context);
    }
    std::vector<std::shared_ptr<AudioSource>> channels;
    const bool opens_channels = config.channels != ChannelChoice(Channels::mix);
    if (opens_channels) {
        const bool known_long = is_long(excerpt(source, config.start, config.end)->known_seconds().value_or(0));
        SourceReader reader(source, transcription.channel()->stop_token());
        co_await reader.wait_for_turn(turns(known_long ? Priority::bulk : priority).recordings);
        channels = co_await reader.open_channels();
    }
    channels = choose_channels(source, std::move(channels), config.channels);
    if (channels.size() > 1 && pace == Pace::kTokens) pace = Pace::kWindows;  // they are merged by their times
    if (speakers) pace = Pace::kWhole;  // the first window waits for those after it

    transcription.set_sides(channels.size(), tracker);
    std::deque<Recording> recordings;
    for (std::size_t i = 0; i < channels.size(); ++i)
        recordings.emplace_back(*this, transcription, i, config, pace, priority, speakers, script);
    std::vector<Async<>> running;
    for (std::size_t i = 0; i < channels.size(); ++i)
        running.push_back(run_for(*transcription.channel(),
                                  recordings[i].run(excerpt(channels[i], config.start, config.end), opens_channels)));
    for (Async<>& each : running) co_await each;
}

void Transcriber::set_speaker_networks(std::shared_ptr<SpeakerNetworks> networks) {
    const std::lock_guard lock(mutex_);
    speaker_networks_.swap(networks);
}

std::shared_ptr<SpeakerNetworks> Transcriber::speaker_networks_for(const WhisperGenerationConfig& config) const {
    if (!config.labels_speakers()) return nullptr;
    const std::lock_guard lock(mutex_);
    if (!speaker_networks_) throw std::invalid_argument("diarize needs the speaker models: call load_speaker_models");
    return speaker_networks_;
}

std::shared_ptr<Transcription> Transcriber::transcribe(std::shared_ptr<AudioSource> source,
                                                       const WhisperGenerationConfig& config, Pace pace,
                                                       Priority priority, std::shared_ptr<Script> script) {
    if (!source) throw std::invalid_argument("the audio source is null");
    router->require_open();
    const std::shared_ptr<SpeakerNetworks> speakers = speaker_networks_for(config);
    const auto transcription = std::make_shared<Transcription>(router->tokenizer(), config);
    requests.add(transcription->channel());
    loop_->spawn([=, self = shared_from_this(), source = std::move(source)]() mutable -> Async<> {
        Async<> work =
            run_for(*transcription->channel(), self->transcribe_channels(std::move(source), *transcription, config,
                                                                         pace, priority, speakers.get(), script.get()));
        co_await work;
        transcription->complete();
    });
    return transcription;
}

}  // namespace vinostream
