#include "models/speech/whisper/recognizer.hpp"

#include <algorithm>

#include "media/log_mel.hpp"
#include "models/speech/whisper/decoding.hpp"
#include "models/speech/whisper/second_reading.hpp"
#include "platform/event_loop.hpp"
#include "speech/coverage.hpp"

namespace vinostream {
namespace {

/// The mean log-probability below which OpenAI's decoder, too, believes the no-speech probability.
constexpr float kUnlikelyText = -1;
/// Nobody says so many words in a row, each in so few seconds.
constexpr std::ptrdiff_t kRushedWords = 4;
constexpr double kRushedWord = 0.045;
/// A shorter clip is mostly one utterance, for which someone may be waiting.
constexpr std::size_t kShortestTalk = 15 * kFramesPerSecond;

/// The frames of silence that Whisper needs after speech to tell its language. To write it, it needs many more.
constexpr std::size_t kGlanceSilence = 50;

/// Drops text that Whisper wrote from memory, with no audio for it. The first `fixed` words stay.
void drop_rushed(std::vector<TimedWord>& words, std::size_t fixed) {
    const auto rushed = [](const TimedWord& word) { return word.end - word.start < kRushedWord; };
    for (auto first = words.begin() + std::min(fixed, words.size()); first != words.end();) {
        first = std::find_if(first, words.end(), rushed);
        const auto last = std::find_if_not(first, words.end(), rushed);
        first = last - first < kRushedWords ? last : words.erase(first, last);
    }
}

/// Whisper's own guards: the no-speech probability, the fallback to sampling, the check for loops, and the second
/// reading of talk.
class WhisperClip final : public EncodedClip {
public:
    WhisperClip(Clip audio, ClipContext request, TokenEngine& engine, const WhisperVocabulary& vocabulary,
                std::shared_ptr<AudioWindow> window, std::size_t alignment_heads)
        : EncodedClip(std::move(audio), std::move(request)),
          vocabulary_(vocabulary),
          decoding_(engine, vocabulary, std::move(window), clip.size(), alignment_heads, context) {}

    Async<> encode() { detection_ = co_await decoding_.detect(); }

    Async<LanguageScores> identify(FrameRange part) override {
        if (part.size() == clip.size()) co_return detection_.languages;
        co_return (co_await decoding_.detect(part)).languages;
    }

    Async<Hypothesis> recognize(RecognizeOptions options) override {
        std::vector<std::string> languages = options.languages.empty() ? vocabulary_.languages : options.languages;
        const auto language =
            std::ranges::max(languages, {}, [&](const auto& code) { return detection_.languages[code]; });
        prefix_ = {tokens_of(options.prefix), log_probs_of(options.prefix), config_.temperature};
        prompt_ = vocabulary_.prompt(config_, language, /*hints=*/false);
        if (std::vector<Token> hinted = vocabulary_.prompt(config_, language, options.hints); hinted != prompt_) {
            // After hints, any text is likely.
            if (doubts_speech()) {
                const Attempt plain = co_await attempt_at(config_.temperature);
                if (is_silence(plain)) co_return Hypothesis();
            }
            prompt_ = std::move(hinted);
        }

        const bool streams = options.sink && !doubts_speech();
        Async<Attempt> decoding = streams ? stream(options.sink) : best_attempt();
        const Attempt attempt = co_await decoding;
        Hypothesis result{.capped = attempt.capped, .prompt_tokens = prompt_.size()};
        if (attempt.tokens.empty() || is_silence(attempt)) co_return result;

        result.words = co_await words_of(attempt);
        if (!streams && config_.compression_ratio_threshold) drop_rushed(result.words, options.prefix.size());
        if (!streams && !attempt.capped && options.hints && language == "en" && needs_second_reading(result.words))
            result.words = co_await read_again(result.words);
        co_return result;
    }

private:
    Async<std::vector<TimedWord>> words_of(const Attempt& attempt) {
        std::vector<TimedWord> words = split_words(vocabulary_.tokenizer, attempt.tokens, attempt.log_probs);
        for (TimedWord& word : words)
            word.origin = {.no_speech_prob = detection_.no_speech, .temperature = attempt.temperature};
        const std::vector<TokenTime> times = co_await decoding_.align(prompt_, attempt);
        time_words(words, times, clip);
        co_return words;
    }

    bool needs_second_reading(std::span<const TimedWord> words) const {
        // A caller's own prompt or temperature has already chosen a style.
        const bool is_free = config_.initial_prompt.empty() && config_.temperature == 0 && config_.task == "transcribe";
        if (!config_.missed_speech_threshold || !is_free || context.live || clip.size() < kShortestTalk) return false;
        // In talk, even a fluent reading leaves out what others put in. Speech after the last word tells only of a
        // loop.
        const std::vector<Gap> gaps = find_gaps(words, 0, clip, *config_.missed_speech_threshold);
        return sounds_like_talk(words) || (!gaps.empty() && gaps.front().next < words.size());
    }

    Async<std::vector<TimedWord>> read_again(const std::vector<TimedWord>& first) {
        WhisperGenerationConfig as_talk = config_;
        as_talk.initial_prompt = kSpontaneousTalk;
        const std::vector<Token> plain = std::exchange(prompt_, vocabulary_.prompt(as_talk, "en"));
        const Attempt attempt = co_await attempt_at(0);
        if (attempt.capped || attempt.tokens.empty()) co_return first;
        std::vector<TimedWord> second = co_await words_of(attempt);
        drop_rushed(second, 0);

        std::vector<TimedWord> words = merge_readings(first, second);
        const Attempt merged{tokens_of(words), log_probs_of(words)};
        if (merged.tokens == tokens_of(first)) co_return first;
        const std::vector<TokenTime> times = co_await decoding_.align(plain, merged);
        time_words(words, times, clip);
        co_return words;
    }

    bool doubts_speech() const {
        return prefix_.tokens.empty() && config_.no_speech_threshold &&
               detection_.no_speech > *config_.no_speech_threshold;
    }

    bool is_silence(const Attempt& attempt) const { return doubts_speech() && mean(attempt.log_probs) < kUnlikelyText; }

    /// Repeats that go out stay in the text.
    Async<Attempt> stream(const TokenSink& sink) {
        Attempt sent = prefix_;
        const TokenSink noting = [&](Token token, float log_prob) {
            sent.tokens.push_back(token);
            sent.log_probs.push_back(log_prob);
            sink(token, log_prob);
        };
        try {
            sent = co_await decoding_.decode(prompt_, prefix_, noting);
        } catch (const Interrupted&) {
            sent.capped = true;  // what went out before the stop still needs its times, and nothing more
        }
        co_return sent;
    }

    /// Without the repeats of a loop. The speech that they stand in for is left uncovered.
    Async<Attempt> attempt_at(double temperature) {
        Attempt start = prefix_;
        start.temperature = temperature;
        const TokenSink none;
        Attempt attempt = co_await decoding_.decode(prompt_, start, none);
        attempt.tokens.resize(std::max(attempt.loop.value_or(attempt.tokens.size()), start.tokens.size()));
        attempt.log_probs.resize(attempt.tokens.size());
        co_return attempt;
    }

    Async<Attempt> best_attempt() {
        const auto fails = [&](const Attempt& attempt) {
            // A new cut gets past a loop more surely than sampling does, and it keeps the text greedy.
            return (attempt.loop && !config_.missed_speech_threshold) ||
                   (config_.logprob_threshold && mean(attempt.log_probs) < *config_.logprob_threshold);
        };
        Attempt first = co_await attempt_at(config_.temperature);
        if (!fails(first) || is_silence(first)) co_return first;
        for (const double temperature : config_.fallback_temperatures) {
            if (temperature <= config_.temperature) continue;
            Attempt retry = co_await attempt_at(temperature);
            if (!fails(retry)) co_return retry;
        }
        co_return first;
    }

    const WhisperGenerationConfig& config_ = context.config;
    const WhisperVocabulary& vocabulary_;
    WhisperDecoding decoding_;
    Detection detection_;
    std::vector<Token> prompt_;
    Attempt prefix_;
};

class WhisperRecognizer final : public Recognizer {
public:
    WhisperRecognizer(const std::shared_ptr<SpeechModel>& model, WhisperVocabulary vocabulary,
                      const SchedulerConfig& config)
        : Recognizer(vocabulary.tokenizer, vocabulary.languages),
          vocabulary_(std::move(vocabulary)),
          log_mel_(model->mel_bins()),
          model_(model),
          engine_(model, tokenizer, config) {
        engine_.start();
    }

    Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context) override {
        std::unique_ptr<WhisperClip> encoded = prepare(std::move(clip), std::move(context), /*padded=*/true);
        co_await encoded->encode();
        co_return encoded;
    }

    Async<LanguageScores> glance(Clip clip, ClipContext context) override {
        const std::unique_ptr<WhisperClip> encoded = prepare(std::move(clip), std::move(context), /*padded=*/false);
        co_await encoded->encode();
        co_return co_await encoded->identify({0, encoded->clip.size()});
    }

    void validate(const WhisperGenerationConfig& config) const override {
        if (config.task == "translate" && !vocabulary_.multilingual)
            throw std::invalid_argument(
                "task \"translate\" needs a multilingual model, and this one is for English only");
        engine_.validate({vocabulary_.prompt(config, "en"), {.num_beams = config.num_beams}});
    }

    /// A word nearer to the end of the audio may be the first half of another.
    double right_context() const override { return 0.35; }
    PipelineMetrics metrics() const override { return engine_.metrics(); }
    void require_open() const override { engine_.require_open(); }
    void close() override { engine_.close(); }
    Description describe() const override { return engine_.describe(); }

private:
    std::unique_ptr<WhisperClip> prepare(Clip clip, ClipContext context, bool padded) {
        const std::shared_ptr<SpeechModel> model = model_.lock();
        if (!model) throw Interrupted{};
        const std::size_t frames = (clip.samples.size() + kFrameSamples - 1) / kFrameSamples;
        const std::size_t usual = model->padded_frames(frames);
        const bool is_cut = !padded && usual < SpeechModel::kWindowFrames;  // the whole window is for exact results
        auto window = model->make_window(log_mel_(clip.samples, is_cut ? frames / 2 * 2 + kGlanceSilence : usual));
        return std::make_unique<WhisperClip>(std::move(clip), std::move(context), engine_, vocabulary_,
                                             std::move(window), model->alignment_heads());
    }

    const WhisperVocabulary vocabulary_;
    const LogMel log_mel_;
    /// The engine owns the model, so that closing it frees the weights.
    const std::weak_ptr<SpeechModel> model_;
    TokenEngine engine_;
};

}  // namespace

std::unique_ptr<Recognizer> make_whisper_recognizer(const std::shared_ptr<SpeechModel>& model,
                                                    const std::filesystem::path& folder,
                                                    const SchedulerConfig& config) {
    return std::make_unique<WhisperRecognizer>(model, WhisperVocabulary(folder, Tokenizer(folder), model->info()),
                                               config);
}

}  // namespace vinostream
