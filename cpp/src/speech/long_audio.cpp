#include <deque>
#include <thread>

#include "media/window_cutter.hpp"
#include "speech/guards.hpp"
#include "speech/languages.hpp"
#include "speech/transcriber.hpp"

namespace vinostream {
namespace {

/// Fewer than a pipeline allows, so that another recording can start at once.
constexpr std::size_t kWindowsInFlight = Transcriber::kMaxWindows - 2;
/// The recording's language is settled by a window that is sure of it, or else by the vote of so many.
constexpr std::size_t kMostVoters = 3;
/// A read of a few seconds of audio takes milliseconds, unless its source has stalled.
constexpr std::chrono::milliseconds kStall(500);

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

class Transcriber::Recording {
public:
    Recording(Transcriber& shared, Transcription& transcription, const WhisperGenerationConfig& config, Pace pace,
              Priority priority)
        : shared_(shared), transcription_(transcription), config_(config), pace_(pace), priority_(priority) {
        if (config.language) language_ = recognizer_.find_language(*config.language);
    }

    Async<> run(std::shared_ptr<AudioSource> source) {
        const std::stop_callback<std::function<void()>> cancel(stop_, [&source] { source->cancel(); });
        Async<> cutting = run_for(channel_, cut(source));
        co_await cutting;
        co_await wait_until_at_most(0);
        transcription_.complete();
    }

private:
    struct Job {
        std::size_t index;
        Window window;
        bool token_by_token;
        Priority priority;
        /// Held between the clip's requests too, or bulk work would slip in there.
        std::unique_ptr<Claim> claim;
        Semaphore::Permit slot;
        std::unique_ptr<EncodedClip> encoded;
    };

    Async<> cut(std::shared_ptr<AudioSource> source) {
        turn_ = co_await shared_.turns(priority_).recordings.acquire(stop_);
        channel_.set_request_status(RequestStatus::RUNNING);
        const auto cutter = std::make_shared<WindowCutter>(source);
        for (std::size_t index = 0; !cutter->exhausted();) {
            std::optional<Window> window = co_await read(cutter);
            transcription_.set_duration(cutter->seconds());
            if (!window) continue;

            co_await wait_until_at_most(pace_ != Pace::kWhole && index == 1 ? 0 : kWindowsInFlight - 1);
            const bool is_clip = cutter->fits_one_window();
            Job job{index++, std::move(*window), pace_ == Pace::kTokens && is_clip,
                    is_clip ? priority_ : Priority::bulk};
            if (job.priority == Priority::interactive) job.claim = std::make_unique<Claim>();
            job.slot = co_await shared_.turns(job.priority).windows.acquire(stop_);
            if (!language_) co_await encode(job);
            language_ ? launch(std::move(job)) : vote(std::move(job));
        }
        settle_language();
    }

    /// A source may block for ever, so each read has a thread that nothing waits for but this recording.
    Async<std::optional<Window>> read(std::shared_ptr<WindowCutter> cutter) {
        if (stop_.stop_requested()) throw Interrupted{};
        struct Reading {
            Event event;
            std::optional<Window> window;
            std::exception_ptr error;
            std::atomic<bool> done = false;
        };
        const auto reading = std::make_shared<Reading>();
        std::thread([reading, cutter = std::move(cutter)]() mutable {
            try {
                reading->window = std::exchange(cutter, nullptr)->advance();
            } catch (...) {
                reading->error = std::current_exception();
            }
            reading->done = true;
            reading->event.notify();
        }).detach();

        reading->event.notify(kStall);
        co_await reading->event.wait(stop_);
        if (!reading->done) {
            turn_.reset();
            while (!reading->done) co_await reading->event.wait(stop_);
            turn_ = co_await shared_.turns(priority_).recordings.acquire(stop_, /*jump_queue=*/true);
        }
        if (reading->error) std::rethrow_exception(std::exchange(reading->error, nullptr));
        co_return std::exchange(reading->window, std::nullopt);
    }

    Async<> wait_until_at_most(std::size_t count) {
        for (; in_flight_.size() > count; in_flight_.pop_front()) {
            Async<>& oldest = in_flight_.front();
            co_await oldest;
        }
    }

    Async<> encode(Job& job) {
        const ClipContext context{stop_, job.priority};
        job.encoded = co_await recognizer_.encode(std::move(job.window.clip), context);
    }

    /// Holds windows back until the language is known, so that an opening of music or a few words does not decide it.
    void vote(Job job) {
        const Detection& detection = job.encoded->detection;
        if (detection.languages.empty() || doubts_speech(detection, config_)) return launch(std::move(job));

        const bool sure = std::ranges::max(detection.languages) >= kSureOfLanguage;
        votes_.languages.resize(detection.languages.size());
        for (std::size_t i = 0; i < votes_.languages.size(); ++i) votes_.languages[i] += detection.languages[i];
        if (sure) votes_ = detection;
        voters_.push_back(std::move(job));
        if (sure || voters_.size() == kMostVoters) return settle_language();
        voters_.back().slot.reset();  // recordings that kept theirs while they wait for another could deadlock
    }

    void settle_language() {
        if (voters_.empty()) return;
        language_ = votes_.likeliest_language();
        for (Job& job : std::exchange(voters_, {})) launch(std::move(job));
    }

    void launch(Job job) { in_flight_.push_back(run_for(channel_, transcribe(std::move(job), language_))); }

    Async<> transcribe(Job given, std::optional<std::size_t> usual_language) {
        Job job = std::move(given);  // a parameter would hold its slot until the coroutine is dropped
        if (!job.encoded) co_await encode(job);
        DecodeOptions options{config_, choose_language(recognizer_, *job.encoded, config_, usual_language)};
        if (job.token_by_token)
            options.sink = [this](Token token, float log_prob) {
                channel_.publish({.tokens = {token}, .log_probs = {log_prob}});
            };
        Hypothesis hypothesis = co_await transcribe_clip(recognizer_, *job.encoded, options);
        const std::size_t prompt = recognizer_.prompt_size(config_);
        channel_.update_metrics([&](PerfMetrics& metrics) { metrics.num_input_tokens += prompt; });
        transcription_.add(job.index, std::move(hypothesis), job.window.hand_over, job.token_by_token);
    }

    Transcriber& shared_;
    Recognizer& recognizer_ = *shared_.recognizer;
    Transcription& transcription_;
    ReplyChannel& channel_ = *transcription_.channel();
    const std::stop_token stop_ = channel_.stop_token();
    const WhisperGenerationConfig& config_;
    const Pace pace_;
    const Priority priority_;

    Semaphore::Permit turn_;
    std::optional<std::size_t> language_;
    Detection votes_;
    std::vector<Job> voters_;
    std::deque<Async<>> in_flight_;
};

std::shared_ptr<Transcription> Transcriber::transcribe(std::shared_ptr<AudioSource> source,
                                                       const WhisperGenerationConfig& config, Pace pace,
                                                       Priority priority) {
    if (!source) throw std::invalid_argument("the audio source is null");
    recognizer->engine().require_open();
    const std::string language = config.language ? language_code(*config.language) : "";
    const auto transcription = std::make_shared<Transcription>(recognizer->tokenizer, language, config.word_timestamps);
    requests.add(transcription->channel());
    loop_->spawn([=, self = shared_from_this(), source = std::move(source)]() mutable -> Async<> {
        Recording recording(*self, *transcription, config, pace, priority);
        co_await recording.run(std::move(source));
    });
    return transcription;
}

}  // namespace vinostream
