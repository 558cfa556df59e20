#include "speech/guards.hpp"

#include <algorithm>
#include <cmath>

#include "media/pauses.hpp"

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

class GuardedDecoding {
public:
    GuardedDecoding(ClipDecoder& decoder, const WhisperGenerationConfig& config, std::size_t language,
                    std::size_t depth)
        : decoder_(decoder), config_(config), language_(language), depth_(depth) {}

    Hypothesis run(const Commitment& commitment) {
        doubt_ = commitment.before.tokens.empty() ? measure_doubt() : Doubt::kNone;
        // Nothing goes out early from a clip that may turn out to hold no speech.
        const bool early = commitment.sink && doubt_ == Doubt::kNone;
        const Attempt attempt = early ? deliver_as_decoded(commitment) : best_attempt(commitment.before);

        const std::size_t sent = early ? attempt.tokens.size() : commitment.before.tokens.size();
        Hypothesis hypothesis{.language = decoder_.vocabulary().languages[language_].code,
                              .language_probability = config_.language ? 1 : decoder_.detection().languages[language_],
                              .no_speech_prob = decoder_.detection().no_speech,
                              .temperature = attempt.temperature,
                              .capped = attempt.capped};
        if (!is_speech(attempt)) return hypothesis;
        hypothesis.words = decoder_.words_of(config_, language_, attempt);
        if (!attempt.capped) recover_missed_speech(hypothesis.words, sent > 0);

        const std::vector<Token> tokens = tokens_of(hypothesis.words);
        const std::vector<float> log_probs = log_probs_of(hypothesis.words);
        for (std::size_t i = sent; commitment.sink && i < tokens.size(); ++i) commitment.sink(tokens[i], log_probs[i]);
        return hypothesis;
    }

private:
    enum class Doubt { kNone, kSome, kStrong };

    bool is_sure_of_language() const {
        const Detection& detection = decoder_.detection();
        return decoder_.vocabulary().multilingual
                   ? detection.languages[detection.likeliest_language()] >= kSureOfLanguage
                   : detection.no_speech < kSomeNoSpeech;
    }

    Doubt measure_doubt() {
        // What the model has passed over once may be music or laughter.
        if (depth_ > 0 || doubts_speech(decoder_.detection(), config_)) return Doubt::kStrong;
        if (!config_.no_speech_threshold || is_sure_of_language()) return Doubt::kNone;
        // The no-speech probability misses much music. There the model knows neither the language nor how to begin.
        const WhisperGenerationConfig first_token{
            .task = config_.task, .max_new_tokens = 1, .compression_ratio_threshold = std::nullopt};
        return decoder_.decode(first_token, language_, 0, {}).mean_log_prob() > std::log(0.5F) ? Doubt::kNone
                                                                                               : Doubt::kSome;
    }

    bool is_speech(const Attempt& attempt) const {
        const float log_prob = attempt.mean_log_prob();
        if (doubt_ == Doubt::kNone) return true;
        if (doubt_ == Doubt::kSome) return log_prob > kLikely || attempt.tokens.size() >= kTooLongForNoise;
        if (attempt.tokens.size() > kLongestStockPhrase) return log_prob > kLikely;
        return log_prob > kVeryLikely && is_sure_of_language();
    }

    /// Repeats that go out stay in the text. The speech that they stand in for is decoded afterwards, from a new cut.
    Attempt deliver_as_decoded(const Commitment& commitment) {
        Attempt sent = commitment.before;
        try {
            return decoder_.decode(config_, language_, config_.temperature, commitment.before,
                                   [&](Token token, float log_prob) {
                                       sent.tokens.push_back(token);
                                       sent.log_probs.push_back(log_prob);
                                       commitment.sink(token, log_prob);
                                   });
        } catch (const Interrupted&) {
            sent.capped = true;  // what went out before the stop still needs its times, and nothing more
            return sent;
        }
    }

    Attempt attempt_without_loop(double temperature, const Attempt& before) {
        Attempt attempt = decoder_.decode(config_, language_, temperature, before);
        if (attempt.loop) attempt.keep_first(std::max(*attempt.loop, before.tokens.size()));
        return attempt;
    }

    Attempt best_attempt(const Attempt& before) {
        const auto fails = [&](const Attempt& attempt) {
            // A new cut gets past a loop more surely than sampling does, and it keeps the text greedy.
            return (attempt.loop && !config_.missed_speech_threshold) ||
                   (config_.logprob_threshold && attempt.mean_log_prob() < *config_.logprob_threshold);
        };
        Attempt first = attempt_without_loop(config_.temperature, before);
        if (!fails(first) || !is_speech(first)) return first;
        for (const double temperature : config_.fallback_temperatures) {
            if (temperature <= config_.temperature) continue;
            if (Attempt retry = attempt_without_loop(temperature, before); !fails(retry)) return retry;
        }
        return first;
    }

    /// The model sometimes ends early or skips a sentence. With `only_at_end`, the words so far cannot be changed.
    void recover_missed_speech(std::vector<TimedWord>& words, bool only_at_end) {
        if (!config_.missed_speech_threshold || depth_ == kDeepestCut || words.empty()) return;
        const Clip& clip = decoder_.clip();
        for (std::size_t next = words.size() + 1; next-- > (only_at_end ? words.size() : 0);) {
            const FrameRange gap{next == 0 ? 0 : clip.frame_at(words[next - 1].end),
                                 next == words.size() ? clip.size() : clip.frame_at(words[next].start)};
            if (static_cast<double>(count_voiced(clip, gap)) < *config_.missed_speech_threshold * kFramesPerSecond)
                continue;
            const std::vector<TimedWord> found = transcribe_gap(gap);
            words.insert(words.begin() + next, found.begin(), found.end());
            if (only_at_end) return;
        }
    }

    std::vector<TimedWord> transcribe_gap(FrameRange gap) {
        std::vector<FrameRange> parts{gap};
        if (5 * gap.size() > 4 * decoder_.clip().size()) {  // nearly the same audio would fail in the same way
            const std::size_t middle =
                best_pause(decoder_.clip().frames, {gap.begin + gap.size() / 3, gap.end - gap.size() / 3});
            parts = {{gap.begin, middle}, {middle, gap.end}};
        }
        std::vector<TimedWord> words;
        for (const FrameRange range : parts) {
            ClipDecoder part = decoder_.part(range);
            const Hypothesis hypothesis = GuardedDecoding(part, config_, language_, depth_ + 1).run({});
            words.insert(words.end(), hypothesis.words.begin(), hypothesis.words.end());
        }
        return words;
    }

    ClipDecoder& decoder_;
    const WhisperGenerationConfig& config_;
    std::size_t language_;
    std::size_t depth_;
    Doubt doubt_ = Doubt::kNone;
};

}  // namespace

bool doubts_speech(const Detection& detection, const WhisperGenerationConfig& config) {
    return config.no_speech_threshold && detection.no_speech > *config.no_speech_threshold;
}

std::size_t choose_language(const ClipDecoder& decoder, const WhisperGenerationConfig& config,
                            std::optional<std::size_t> usual) {
    if (config.language) return decoder.vocabulary().find_language(*config.language);
    const std::size_t likeliest = decoder.detection().likeliest_language();
    if (!usual || usual == likeliest) return likeliest;
    const Clip& clip = decoder.clip();
    const bool clear = decoder.detection().languages[likeliest] >= kProbabilityToSwitch &&
                       count_voiced(clip, {0, clip.size()}) >= kFramesToSwitch;
    return clear ? likeliest : *usual;
}

Hypothesis transcribe_clip(ClipDecoder& decoder, const WhisperGenerationConfig& config, std::size_t language,
                           const Commitment& commitment) {
    return GuardedDecoding(decoder, config, language, 0).run(commitment);
}

}  // namespace vinostream
