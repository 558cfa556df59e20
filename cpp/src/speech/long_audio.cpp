#include "speech/long_audio.hpp"

#include <deque>
#include <future>

#include "media/window_cutter.hpp"
#include "speech/guards.hpp"
#include "speech/languages.hpp"

namespace vinostream {
namespace {

/// Fewer than a pipeline allows, so that another recording can start at once.
constexpr std::size_t kWindowsInFlight = Recognizer::kMaxWindows - 2;
/// The recording's language is settled by a window that is sure of it, or else by the vote of so many.
constexpr std::size_t kMostVoters = 3;

/// Ends `channel` as it should if `work` throws.
template <class Work>
void run_for(Channel& channel, Work work) {
    try {
        work();
    } catch (const Interrupted&) {
        channel.abort(GenerationStatus::CANCEL);
    } catch (...) {
        channel.fail(std::current_exception());
    }
}

class WindowLoop {
public:
    WindowLoop(Recognizer& recognizer, Transcription& transcription, const WhisperGenerationConfig& config, Pace pace)
        : recognizer_(recognizer), transcription_(transcription), config_(config), pace_(pace) {
        if (config.language) language_ = recognizer.vocabulary().find_language(*config.language);
    }

    void run(std::shared_ptr<AudioSource> source) {
        transcription_.channel()->set_request_status(RequestStatus::RUNNING);
        WindowCutter cutter(std::move(source));
        for (std::size_t index = 0; !cutter.exhausted();) {
            if (stop_.stop_requested()) throw Interrupted{};
            std::optional<Window> window = cutter.advance();
            transcription_.set_duration(cutter.seconds());
            if (!window) continue;

            wait_until_at_most(pace_ != Pace::kWhole && index == 1 ? 0 : kWindowsInFlight - 1);
            Task task{index++, std::move(*window), pace_ == Pace::kTokens && cutter.fits_one_window()};
            task.slot = recognizer_.acquire_slot(stop_);
            language_ ? launch(std::move(task)) : detect_language(std::move(task));
        }
        settle_language();
    }

    void wait_until_at_most(std::size_t count) {
        for (; in_flight_.size() > count; in_flight_.pop_front()) in_flight_.front().wait();
    }

private:
    struct Task {
        std::size_t index;
        Window window;
        bool token_by_token;
        Recognizer::Slot slot;
        std::unique_ptr<ClipDecoder> decoder;
    };

    void encode(Task& task) const {
        if (!task.decoder)
            task.decoder = std::make_unique<ClipDecoder>(recognizer_, std::move(task.window.clip), stop_);
    }

    /// Holds windows back until the language is known, so that an opening of music or a few words does not decide it.
    void detect_language(Task task) {
        encode(task);
        const Detection& detection = task.decoder->detection();
        if (doubts_speech(detection, config_)) return launch(std::move(task));

        const bool sure = detection.languages[detection.likeliest_language()] >= kSureOfLanguage;
        votes_.languages.resize(detection.languages.size());
        for (std::size_t i = 0; i < votes_.languages.size(); ++i) votes_.languages[i] += detection.languages[i];
        if (sure) votes_ = detection;
        voters_.push_back(std::move(task));
        if (sure || voters_.size() == kMostVoters) return settle_language();
        voters_.back().slot.reset();  // recordings that kept theirs while they wait for another could deadlock
    }

    void settle_language() {
        if (voters_.empty()) return;
        language_ = votes_.likeliest_language();
        for (Task& task : std::exchange(voters_, {})) launch(std::move(task));
    }

    /// A window has a thread because its guards read best as plain steps. The thread mostly waits for the engine.
    void launch(Task task) {
        const auto work = [this, usual = language_](Task owned) {
            run_for(*transcription_.channel(), [&] { transcribe(owned, usual); });
        };
        in_flight_.push_back(std::async(std::launch::async, work, std::move(task)));
    }

    void transcribe(Task& task, std::optional<std::size_t> usual_language) const {
        encode(task);
        Commitment commitment;
        if (task.token_by_token)
            commitment.sink = [&](Token token, float log_prob) {
                transcription_.channel()->publish({.tokens = {token}, .log_probs = {log_prob}});
            };
        const std::size_t language = choose_language(*task.decoder, config_, usual_language);
        Hypothesis hypothesis = transcribe_clip(*task.decoder, config_, language, commitment);
        const std::size_t prompt = recognizer_.vocabulary().prompt(config_, language).size();
        transcription_.channel()->update_metrics([&](PerfMetrics& metrics) { metrics.num_input_tokens += prompt; });
        transcription_.add(task.index, std::move(hypothesis), task.window.hand_over, task.token_by_token);
    }

    Recognizer& recognizer_;
    Transcription& transcription_;
    const WhisperGenerationConfig& config_;
    const Pace pace_;
    const std::stop_token stop_ = transcription_.stop_token();

    std::optional<std::size_t> language_;
    Detection votes_;
    std::vector<Task> voters_;
    std::deque<std::future<void>> in_flight_;
};

}  // namespace

std::shared_ptr<Transcription> start_transcription(const std::shared_ptr<Recognizer>& recognizer,
                                                   std::shared_ptr<AudioSource> source,
                                                   const WhisperGenerationConfig& config, Pace pace) {
    if (!source) throw std::invalid_argument("the audio source is null");
    const std::string language = config.language ? language_code(*config.language) : "";
    const auto transcription =
        std::make_shared<Transcription>(recognizer->vocabulary().tokenizer, language, config.word_timestamps);
    recognizer->track(transcription->channel());
    recognizer->enqueue([&shared = *recognizer, transcription, source = std::move(source), config, pace]() mutable {
        WindowLoop loop(shared, *transcription, config, pace);
        run_for(*transcription->channel(), [&] { loop.run(std::move(source)); });
        loop.wait_until_at_most(0);
        transcription->complete();
    });
    return transcription;
}

}  // namespace vinostream
