#include "pipelines/whisper/guards.hpp"

#include <algorithm>

#include "media/pauses.hpp"

namespace vinostream {
namespace {

/// Where speech is in doubt, text stands only if it is this likely and this long. What the model makes up for noise
/// is either unlikely or a stock phrase of a few words.
constexpr float kSureLogProb = -0.7F;
constexpr std::size_t kLongestStockPhrase = 6;
/// A clip leaves the usual language only with this much voice in another that is this likely.
constexpr std::size_t kFramesToSwitch = 200;
constexpr float kProbabilityToSwitch = 0.85F;
/// How often speech that was missed is cut out of a part that was itself cut out.
constexpr std::size_t kDeepestCut = 3;

std::size_t count_voiced(const std::vector<bool>& voiced, FrameRange range) {
    return static_cast<std::size_t>(std::count(voiced.begin() + range.begin, voiced.begin() + range.end, true));
}

class GuardedDecoding {
public:
    GuardedDecoding(ClipDecoder& decoder, const WhisperGenerationConfig& config, std::size_t language,
                    std::size_t depth)
        : decoder_(decoder), config_(config), language_(language), depth_(depth) {}

    Passage run(const Commitment& commitment) {
        // Nothing goes out early from a clip that may turn out to hold no speech.
        const bool early = commitment.sink && !doubts_speech(decoder_.impression(), config_);
        Attempt attempt = early ? deliver_as_decoded(commitment) : best_attempt(commitment.before);

        const std::size_t sent = early ? attempt.tokens.size() : commitment.before.tokens.size();
        Passage passage{.language = decoder_.vocabulary().languages[language_].code,
                        .language_probability = config_.language ? 1 : decoder_.impression().languages[language_],
                        .no_speech_prob = decoder_.impression().no_speech,
                        .temperature = attempt.temperature,
                        .capped = attempt.capped};
        if (sent == 0 && !is_speech(attempt)) return passage;

        // Repeats that have gone out stay in the text, but the speech that they stand in for is still to be decoded.
        if (attempt.loop) attempt.keep_first(std::max(*attempt.loop, sent));
        passage.words = decoder_.words_of(config_, language_, attempt);
        if (!attempt.capped) recover_missed_speech(passage.words, sent > 0);

        const std::vector<Token> tokens = tokens_of(passage.words);
        const std::vector<float> log_probs = log_probs_of(passage.words);
        if (commitment.sink && tokens.size() > sent)
            commitment.sink({.tokens = {tokens.begin() + sent, tokens.end()},
                             .log_probs = {log_probs.begin() + sent, log_probs.end()}});
        return passage;
    }

private:
    Attempt deliver_as_decoded(const Commitment& commitment) {
        Attempt sent = commitment.before;
        try {
            return decoder_.decode(
                config_, language_, config_.temperature, commitment.before, [&](const GenerationOutput& news) {
                    sent.tokens.insert(sent.tokens.end(), news.tokens.begin(), news.tokens.end());
                    sent.log_probs.insert(sent.log_probs.end(), news.log_probs.begin(), news.log_probs.end());
                    if (!news.tokens.empty()) commitment.sink(news);
                });
        } catch (const Interrupted&) {
            sent.capped = true;  // what went out before the stop still needs its times, and nothing more
            return sent;
        }
    }

    bool is_unlikely(const Attempt& attempt) const {
        return config_.logprob_threshold && attempt.mean_log_prob() < *config_.logprob_threshold;
    }

    Attempt best_attempt(const Attempt& before) {
        const auto rank = [](const Attempt& attempt) { return std::pair(!attempt.loop, attempt.mean_log_prob()); };
        Attempt best = decoder_.decode(config_, language_, config_.temperature, before);
        if (doubts_speech(decoder_.impression(), config_)) return best;
        for (const double temperature : config_.fallback_temperatures) {
            if (!best.loop && !is_unlikely(best)) break;
            if (temperature <= config_.temperature) continue;
            Attempt retry = decoder_.decode(config_, language_, temperature, before);
            if (rank(retry) > rank(best)) best = std::move(retry);
        }
        return best;
    }

    bool is_speech(const Attempt& attempt) const {
        // What the model passed over once is in doubt too: it may be music or laughter.
        if (depth_ == 0 && !doubts_speech(decoder_.impression(), config_)) return true;
        return !attempt.loop && attempt.mean_log_prob() > kSureLogProb && attempt.tokens.size() > kLongestStockPhrase;
    }

    /// The model sometimes ends early or skips a sentence. With `only_at_end`, the words so far cannot be changed.
    void recover_missed_speech(std::vector<SpokenWord>& words, bool only_at_end) {
        if (!config_.missed_speech_threshold || depth_ == kDeepestCut || words.empty()) return;
        const Clip& clip = decoder_.clip();
        const std::vector<bool> voiced = voiced_frames(clip.frames);
        for (std::size_t next = words.size() + 1; next-- > (only_at_end ? words.size() : 0);) {
            const FrameRange gap{next == 0 ? 0 : clip.frame_at(words[next - 1].end),
                                 next == words.size() ? clip.size() : clip.frame_at(words[next].start)};
            if (static_cast<double>(count_voiced(voiced, gap)) < *config_.missed_speech_threshold * kFramesPerSecond)
                continue;
            const std::vector<SpokenWord> found = transcribe_gap(gap);
            words.insert(words.begin() + next, found.begin(), found.end());
            if (only_at_end) return;
        }
    }

    std::vector<SpokenWord> transcribe_gap(FrameRange gap) {
        std::vector<FrameRange> parts{gap};
        if (5 * gap.size() > 4 * decoder_.clip().size()) {  // nearly the same audio would fail in the same way
            const std::size_t middle =
                best_pause(decoder_.clip().frames, {gap.begin + gap.size() / 3, gap.end - gap.size() / 3});
            parts = {{gap.begin, middle}, {middle, gap.end}};
        }
        std::vector<SpokenWord> words;
        for (const FrameRange range : parts) {
            ClipDecoder part = decoder_.part(range);
            const Passage passage = GuardedDecoding(part, config_, language_, depth_ + 1).run({});
            words.insert(words.end(), passage.words.begin(), passage.words.end());
        }
        return words;
    }

    ClipDecoder& decoder_;
    const WhisperGenerationConfig& config_;
    std::size_t language_;
    std::size_t depth_;
};

}  // namespace

bool doubts_speech(const Impression& impression, const WhisperGenerationConfig& config) {
    return config.no_speech_threshold && impression.no_speech > *config.no_speech_threshold;
}

std::size_t choose_language(const ClipDecoder& decoder, const WhisperGenerationConfig& config,
                            std::optional<std::size_t> usual) {
    if (config.language) return decoder.vocabulary().find_language(*config.language);
    const std::size_t likeliest = decoder.impression().likeliest_language();
    if (!usual || usual == likeliest) return likeliest;
    const Clip& clip = decoder.clip();
    const bool clear = decoder.impression().languages[likeliest] >= kProbabilityToSwitch &&
                       count_voiced(voiced_frames(clip.frames), {0, clip.size()}) >= kFramesToSwitch;
    return clear ? likeliest : *usual;
}

Passage transcribe_clip(ClipDecoder& decoder, const WhisperGenerationConfig& config, std::size_t language,
                        const Commitment& commitment) {
    return GuardedDecoding(decoder, config, language, 0).run(commitment);
}

}  // namespace vinostream
