#include "speech/guards.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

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
/// Single digits over a telephone stay below both of these probabilities, and bits of music above one of them.
constexpr float kLittleNoSpeech = 0.55F, kLittleNoText = 0.25F;
constexpr std::size_t kLoneWordFrames = 100;
/// whisper-tiny doubts single digits up to the first, but unlike with music it then knows the language by the second.
constexpr float kTinyNoSpeech = 0.8F, kTinyLanguage = 0.65F;
/// For the likeliest language: music that the model finds words for stays below the first, and mostly below the second.
constexpr float kLikelyLanguage = 0.7F, kNoLanguage = 0.5F;
/// Nobody says so many words in a row, each in so few seconds.
constexpr std::size_t kRushedWords = 4;
constexpr double kRushedWord = 0.045;
/// Parakeet goes on for a word or two in one of seven clips that end at a pause within a sentence. Nearly all of those
/// words are less likely than this and have fewer frames of voice left to them, and hardly a spoken word is both.
constexpr float kGuessedWord = 0.8F;
constexpr std::ptrdiff_t kVoiceOfAWord = 20;
/// More frames of faint sound than this may be a far quieter speaker.
constexpr std::ptrdiff_t kLongestBreath = 100;

void drop_unspeakable(std::vector<TimedWord>& words) {
    const auto rushed = [](const TimedWord& word) { return word.end - word.start < kRushedWord; };
    for (auto first = words.begin(); first != words.end();) {
        first = std::find_if(first, words.end(), rushed);
        const auto last = std::find_if_not(first, words.end(), rushed);
        first = std::cmp_less(last - first, kRushedWords) ? last : words.erase(first, last);
    }
}

/// How many words come before an ending that the model guessed from the sentence, with no voice left for it. The first
/// `forced` tokens count as spoken.
std::size_t count_spoken(std::span<const TimedWord> words, std::size_t forced, const Clip& clip) {
    const std::vector<bool> voiced = voiced_frames(clip.frames);
    const auto voice_end =
        static_cast<std::size_t>(std::find(voiced.rbegin(), voiced.rend(), true).base() - voiced.begin());
    std::size_t tokens = 0;
    float log_prob = 0;
    for (std::size_t i = 0; i < words.size(); ++i) {
        // From where the voice ends at the latest, so that a quieter speaker's last words count with their first.
        const auto rest = std::views::drop(std::min(clip.frame_at(words[i].start), voice_end));
        const bool guessed = words[i].probability() < kGuessedWord &&
                             std::ranges::count(voiced | rest, true) < kVoiceOfAWord &&
                             std::ranges::count(clip.frames | rest, true, &Frame::active) < kLongestBreath;
        // Where the model is unsure of everything, an unlikely word tells nothing.
        if (guessed && tokens >= forced && log_prob > kVeryLikely * static_cast<float>(i)) return i;
        tokens += words[i].tokens.size();
        log_prob += std::log(words[i].probability());
    }
    return words.size();
}

class GuardedDecoding {
public:
    GuardedDecoding(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options, bool suspect)
        : recognizer_(recognizer), encoded_(encoded), options_(options), suspect_(suspect) {}

    Async<Guarded> run() {
        if (options_.prefix.tokens.empty()) doubt_ = co_await measure_doubt();
        // The model is sure of its prompt, whatever it hears.
        if (doubt_ != Doubt::kNone && has_prompt(config_)) {
            const WhisperGenerationConfig plain = without_prompt(config_);
            const Attempt unprompted = co_await attempt_without_loop(plain, config_.temperature);
            if (!is_speech(unprompted)) co_return Guarded{.silent = is_silent(unprompted)};
            doubt_ = Doubt::kNone;
        }
        // Nothing goes out early from a clip that may turn out to hold no speech. A transducer is soon done anyway.
        const bool early = options_.sink && generative_ && doubt_ == Doubt::kNone;
        Async<Attempt> decoding = early ? deliver_as_decoded() : best_attempt();
        const Attempt attempt = co_await decoding;

        Guarded result{{.capped = attempt.capped}, early ? attempt.tokens.size() : options_.prefix.tokens.size()};
        std::vector<TimedWord>& words = result.hypothesis.words;
        if (is_speech(attempt)) words = split_words(recognizer_.tokenizer, attempt.tokens, attempt.log_probs);
        result.silent = is_silent(attempt);
        if (words.empty()) co_return result;
        const Origin origin = origin_of(attempt);
        for (TimedWord& word : words) word.origin = origin;
        const std::vector<TokenTime> times = co_await encoded_.align(options_, attempt);
        time_words(words, times, encoded_.clip);
        if (generative_ && result.sent == 0 && config_.compression_ratio_threshold) drop_unspeakable(words);
        if (!generative_ && config_.no_speech_threshold) {
            const std::size_t spoken = count_spoken(words, options_.prefix.tokens.size(), encoded_.clip);
            if (spoken == words.size()) co_return result;
            words.resize(spoken);
            time_words(words, times, encoded_.clip);  // the last word now reaches the end of its phrase
        }
        co_return result;
    }

private:
    enum class Doubt { kNone, kSome, kStrong };

    Origin origin_of(const Attempt& attempt) const {
        const Detection& detection = encoded_.detection;
        Origin origin{
            .no_speech_prob = detection.no_speech, .temperature = attempt.temperature, .model = attempt.model};
        if (const auto language = options_.language) {
            origin.language = recognizer_.languages[*language];
            origin.language_probability = config_.language ? 1 : detection.languages[*language];
        }
        return origin;
    }

    bool is_sure_of_language() const {
        const Detection& detection = encoded_.detection;
        if (detection.languages.empty()) return true;
        return recognizer_.multilingual ? language_probability() >= kSureOfLanguage
                                        : detection.no_speech < kSomeNoSpeech;
    }

    Async<Doubt> measure_doubt() {
        // A transducer makes up no sentences, but it hears "yeah" in a note of music.
        if (!generative_) co_return hears_no_speech() ? Doubt::kStrong : Doubt::kNone;
        // What the model has passed over once may be music or laughter.
        if ((suspect_ && !encoded_.detection.languages.empty()) || doubts_speech(encoded_.detection, config_))
            co_return Doubt::kStrong;
        if (!config_.no_speech_threshold || is_sure_of_language()) co_return Doubt::kNone;
        // The no-speech probability misses much music. There the model knows neither the language nor how to begin.
        const WhisperGenerationConfig first_token{
            .task = config_.task, .max_new_tokens = 1, .compression_ratio_threshold = std::nullopt};
        const DecodeOptions options{first_token, options_.language};
        const Attempt opening = co_await encoded_.decode(options);
        co_return opening.mean_log_prob() > std::log(0.5F) ? Doubt::kNone : Doubt::kSome;
    }

    /// 1 for a model that has no choice of language.
    float language_probability() const {
        const std::vector<float>& languages = encoded_.detection.languages;
        return languages.empty() || !recognizer_.multilingual ? 1 : std::ranges::max(languages);
    }

    bool hears_no_speech() const {
        const bool may_be_a_word =
            encoded_.detection.no_speech < kTinyNoSpeech && language_probability() > kTinyLanguage;
        return doubts_speech(encoded_.detection, config_) && (generative_ || !may_be_a_word);
    }

    /// The model may be unsure which words it hears, and in which language, but not that it hears some.
    bool hears_words(const Attempt& attempt) const {
        return encoded_.detection.no_speech < kLittleNoSpeech && attempt.no_text < kLittleNoText;
    }

    bool is_speech(const Attempt& attempt) const {
        if (doubt_ == Doubt::kNone) return true;
        const float log_prob = attempt.mean_log_prob();
        if (doubt_ == Doubt::kSome) {
            const bool is_lone_word = count_voiced(encoded_.clip.frames) <= kLoneWordFrames;
            return log_prob > kLikely || attempt.tokens.size() >= kTooLongForNoise ||
                   (is_lone_word && hears_words(attempt));
        }
        if (suspect_ && hears_words(attempt) && language_probability() > kLikelyLanguage) return log_prob > kLikely;
        if (attempt.tokens.size() <= kLongestStockPhrase) return log_prob > kVeryLikely && is_sure_of_language();
        return log_prob > (language_probability() > kNoLanguage ? kLikely : kVeryLikely);
    }

    bool is_silent(const Attempt& attempt) const {
        return hears_no_speech() || attempt.no_text > 0.5F ||
               (language_probability() < kNoLanguage && !hears_words(attempt));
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

    Async<Attempt> attempt_without_loop(const WhisperGenerationConfig& config, double temperature) {
        const DecodeOptions options{config, options_.language, temperature, options_.prefix, {}, options_.prefix_end};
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
        Attempt first = co_await attempt_without_loop(config_, config_.temperature);
        if (!generative_ || !fails(first) || !is_speech(first)) co_return first;
        for (const double temperature : config_.fallback_temperatures) {
            if (temperature <= config_.temperature) continue;
            Attempt retry = co_await attempt_without_loop(config_, temperature);
            if (!fails(retry)) co_return retry;
        }
        co_return first;
    }

    Recognizer& recognizer_;
    EncodedClip& encoded_;
    const DecodeOptions& options_;
    const WhisperGenerationConfig& config_ = options_.config;
    const bool suspect_;
    const bool generative_ = recognizer_.is_generative(config_, options_.language);
    Doubt doubt_ = Doubt::kNone;
};

Async<Guarded> run(GuardedDecoding decoding) {
    co_return co_await decoding.run();
}

}  // namespace

bool doubts_speech(const Detection& detection, const WhisperGenerationConfig& config) {
    return config.no_speech_threshold && detection.no_speech > *config.no_speech_threshold;
}

bool has_prompt(const WhisperGenerationConfig& config) {
    return !config.initial_prompt.empty() || !config.hotwords.empty();
}

WhisperGenerationConfig without_prompt(WhisperGenerationConfig config) {
    config.initial_prompt = config.hotwords = "";
    return config;
}

Async<Guarded> decode_guarded(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options,
                              bool suspect) {
    return run(GuardedDecoding(recognizer, encoded, options, suspect));
}

}  // namespace vinostream
