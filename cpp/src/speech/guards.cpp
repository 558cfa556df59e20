#include "speech/guards.hpp"

#include <algorithm>
#include <cmath>

#include "media/pauses.hpp"
#include "platform/event_loop.hpp"

namespace vinostream {
namespace {

/// What the model makes up for noise is unlikely, or a stock phrase of a few words. So where speech is in doubt, text
/// must be likely, and very likely if it is short.
constexpr float kLikely = -1, kVeryLikely = -0.5F;
constexpr std::size_t kLongestStockPhrase = 6;
/// So much text is speech that the model finds hard, such as a rare language.
constexpr std::size_t kTooLongForNoise = 20;
/// An English-only model has no language to be unsure of, so this much no-speech probability stands for that.
constexpr float kSomeNoSpeech = 0.1F;
/// A clip leaves the usual language only with this much voice in another that is this likely.
constexpr std::size_t kFramesToSwitch = 200;
constexpr float kProbabilityToSwitch = 0.85F;
/// How often speech that was missed is cut out of a part that was itself cut out.
constexpr std::size_t kDeepestCut = 12;

/// By the range's own level, since a speaker whom the model passes over may be far quieter than the one beside them.
std::size_t count_voiced(const Clip& clip, FrameRange range) {
    if (range.end <= range.begin) return 0;
    const std::vector<bool> voiced = voiced_frames(std::span(clip.frames).subspan(range.begin, range.size()));
    return static_cast<std::size_t>(std::count(voiced.begin(), voiced.end(), true));
}

}  // namespace

class GuardedDecoding {
public:
    GuardedDecoding(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options, std::size_t depth)
        : recognizer_(recognizer), encoded_(encoded), options_(options), depth_(depth) {}

    Async<Hypothesis> run() {
        if (generative_ && options_.prefix.tokens.empty()) doubt_ = co_await measure_doubt();
        // Nothing goes out early from a clip that may turn out to hold no speech.
        const bool early = options_.sink && doubt_ == Doubt::kNone;
        Async<Attempt> decoding = early ? deliver_as_decoded() : best_attempt();
        const Attempt attempt = co_await decoding;

        const std::size_t sent = early ? attempt.tokens.size() : options_.prefix.tokens.size();
        Hypothesis hypothesis{.capped = attempt.capped};
        Origin origin{
            .no_speech_prob = encoded_.detection.no_speech, .temperature = attempt.temperature, .model = attempt.model};
        if (const auto language = options_.language) {
            origin.language = recognizer_.languages[*language];
            origin.language_probability = config_.language ? 1 : encoded_.detection.languages[*language];
        }
        if (is_speech(attempt))
            hypothesis.words = split_words(recognizer_.tokenizer, attempt.tokens, attempt.log_probs);
        if (hypothesis.words.empty()) co_return hypothesis;
        for (TimedWord& word : hypothesis.words) word.origin = origin;
        const std::vector<TokenTime> times = co_await encoded_.align(options_, attempt);
        time_words(hypothesis.words, times, encoded_.clip);
        if (!attempt.capped) co_await recover_missed_speech(hypothesis.words, sent > 0);

        const std::vector<Token> tokens = tokens_of(hypothesis.words);
        const std::vector<float> log_probs = log_probs_of(hypothesis.words);
        for (std::size_t i = sent; options_.sink && i < tokens.size(); ++i) options_.sink(tokens[i], log_probs[i]);
        co_return hypothesis;
    }

private:
    enum class Doubt { kNone, kSome, kStrong };

    bool is_sure_of_language() const {
        const Detection& detection = encoded_.detection;
        if (detection.languages.empty()) return true;
        return recognizer_.multilingual ? std::ranges::max(detection.languages) >= kSureOfLanguage
                                        : detection.no_speech < kSomeNoSpeech;
    }

    Async<Doubt> measure_doubt() {
        // What the model has passed over once may be music or laughter.
        if ((depth_ > 0 && !encoded_.detection.languages.empty()) || doubts_speech(encoded_.detection, config_))
            co_return Doubt::kStrong;
        if (!config_.no_speech_threshold || is_sure_of_language()) co_return Doubt::kNone;
        // The no-speech probability misses much music. There the model knows neither the language nor how to begin.
        const WhisperGenerationConfig first_token{
            .task = config_.task, .max_new_tokens = 1, .compression_ratio_threshold = std::nullopt};
        const DecodeOptions options{first_token, options_.language};
        const Attempt opening = co_await encoded_.decode(options);
        co_return opening.mean_log_prob() > std::log(0.5F) ? Doubt::kNone : Doubt::kSome;
    }

    bool is_speech(const Attempt& attempt) const {
        const float log_prob = attempt.mean_log_prob();
        if (doubt_ == Doubt::kNone) return true;
        if (doubt_ == Doubt::kSome) return log_prob > kLikely || attempt.tokens.size() >= kTooLongForNoise;
        if (attempt.tokens.size() > kLongestStockPhrase) return log_prob > kLikely;
        return log_prob > kVeryLikely && is_sure_of_language();
    }

    /// Repeats that go out stay in the text. The speech that they stand in for is decoded afterwards, from a new cut.
    Async<Attempt> deliver_as_decoded() {
        Attempt sent = options_.prefix;
        DecodeOptions options{config_, options_.language, config_.temperature, options_.prefix};
        options.sink = [&](Token token, float log_prob) {
            sent.tokens.push_back(token);
            sent.log_probs.push_back(log_prob);
            options_.sink(token, log_prob);
        };
        try {
            sent = co_await encoded_.decode(options);
        } catch (const Interrupted&) {
            sent.capped = true;  // what went out before the stop still needs its times, and nothing more
        }
        co_return sent;
    }

    Async<Attempt> attempt_without_loop(double temperature) {
        const DecodeOptions options{config_, options_.language, temperature, options_.prefix};
        Attempt attempt = co_await encoded_.decode(options);
        if (attempt.loop) attempt.keep_first(std::max(*attempt.loop, options_.prefix.tokens.size()));
        co_return attempt;
    }

    Async<Attempt> best_attempt() {
        const auto fails = [&](const Attempt& attempt) {
            // A new cut gets past a loop more surely than sampling does, and it keeps the text greedy.
            return (attempt.loop && !config_.missed_speech_threshold) ||
                   (config_.logprob_threshold && attempt.mean_log_prob() < *config_.logprob_threshold);
        };
        Attempt first = co_await attempt_without_loop(config_.temperature);
        if (!generative_ || !fails(first) || !is_speech(first)) co_return first;
        for (const double temperature : config_.fallback_temperatures) {
            if (temperature <= config_.temperature) continue;
            Attempt retry = co_await attempt_without_loop(temperature);
            if (!fails(retry)) co_return retry;
        }
        co_return first;
    }

    /// The model sometimes ends early or skips a sentence. With `only_at_end`, the words so far cannot be changed.
    Async<> recover_missed_speech(std::vector<TimedWord>& words, bool only_at_end) {
        if (!config_.missed_speech_threshold || depth_ == kDeepestCut) co_return;
        const Clip& clip = encoded_.clip;
        for (std::size_t next = words.size() + 1; next-- > (only_at_end ? words.size() : 0);) {
            const FrameRange gap{next == 0 ? 0 : clip.frame_at(words[next - 1].end),
                                 next == words.size() ? clip.size() : clip.frame_at(words[next].start)};
            if (static_cast<double>(count_voiced(clip, gap)) < *config_.missed_speech_threshold * kFramesPerSecond)
                continue;
            const std::vector<TimedWord> found = co_await transcribe_gap(gap);
            words.insert(words.begin() + next, found.begin(), found.end());
            if (only_at_end) co_return;
        }
    }

    Async<std::vector<TimedWord>> transcribe_gap(FrameRange gap) {
        std::vector<FrameRange> parts{gap};
        if (5 * gap.size() > 4 * encoded_.clip.size()) {  // nearly the same audio would fail in the same way
            const std::size_t middle =
                best_pause(encoded_.clip.frames, {gap.begin + gap.size() / 3, gap.end - gap.size() / 3});
            parts = {{gap.begin, middle}, {middle, gap.end}};
        }
        std::vector<TimedWord> words;
        for (const FrameRange range : parts) {
            Clip clip = encoded_.clip.slice(range);
            const std::unique_ptr<EncodedClip> part = co_await recognizer_.encode(std::move(clip), encoded_.context);
            const DecodeOptions options{config_, options_.language};
            GuardedDecoding decoding(recognizer_, *part, options, depth_ + 1);
            const Hypothesis hypothesis = co_await decoding.run();
            words.insert(words.end(), hypothesis.words.begin(), hypothesis.words.end());
        }
        co_return words;
    }

    Recognizer& recognizer_;
    EncodedClip& encoded_;
    const DecodeOptions& options_;
    const WhisperGenerationConfig& config_ = options_.config;
    std::size_t depth_;
    const bool generative_ = recognizer_.is_generative(config_, options_.language);
    Doubt doubt_ = Doubt::kNone;
};

bool doubts_speech(const Detection& detection, const WhisperGenerationConfig& config) {
    return config.no_speech_threshold && detection.no_speech > *config.no_speech_threshold;
}

std::optional<std::size_t> choose_language(const Recognizer& recognizer, const EncodedClip& encoded,
                                           const WhisperGenerationConfig& config, std::optional<std::size_t> usual) {
    if (config.language) return recognizer.find_language(*config.language);
    const std::optional<std::size_t> likeliest = encoded.detection.likeliest_language();
    if (!usual || !likeliest || usual == likeliest) return likeliest;
    const Clip& clip = encoded.clip;
    const bool clear = encoded.detection.languages[*likeliest] >= kProbabilityToSwitch &&
                       count_voiced(clip, {0, clip.size()}) >= kFramesToSwitch;
    return clear ? likeliest : usual;
}

Async<Hypothesis> transcribe_clip(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options) {
    GuardedDecoding decoding(recognizer, encoded, options, 0);
    co_return co_await decoding.run();
}

}  // namespace vinostream
