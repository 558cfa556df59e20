#include "speech/recognition.hpp"

#include <algorithm>
#include <ranges>

#include "speech/coverage.hpp"
#include "speech/languages.hpp"
#include "speech/segments.hpp"

namespace vinostream {
namespace {

std::vector<std::string> candidates(const LanguageRun& run, const ASRGenerationConfig& config) {
    return run.language.empty() ? named_languages(config) : std::vector{run.language};
}

void shift_tokens(std::span<TimedWord> words, Token by) {
    for (TimedWord& word : words)
        for (Token& token : word.tokens) token += by;
}

/// How many words the first so many tokens reach into.
std::size_t words_in(std::span<const TimedWord> words, std::size_t tokens) {
    std::size_t count = 0;
    for (std::size_t seen = 0; count < words.size() && seen < tokens; ++count) seen += words[count].tokens.size();
    return count;
}

/// Whether the VAD will have no cause to take a word back.
bool is_all_clear(const Clip& clip, double threshold) {
    const std::vector<SpeechSegment> segments = find_segments(clip);
    return std::ranges::all_of(segments, &SpeechSegment::clear) &&
           std::ranges::equal(find_candidates(clip, threshold), segments, std::equal_to<FrameRange>());
}

/// One run on its way through the stages.
class Recognition {
public:
    Recognition(const Route& route, const LanguageRun& run, EncodedClip& encoded)
        : route_(route), run_(run), encoded_(encoded) {}

    Async<Hypothesis> run(std::vector<TimedWord> prefix, TokenSink sink) {
        const std::vector<SpeechSegment> segments = find_segments(clip_);
        const std::size_t known = tokens_of(prefix).size();
        std::size_t sent = known;
        shift_tokens(prefix, -route_.first_token);
        RecognizeOptions options{candidates(run_, config_), std::move(prefix)};
        // A model is sure of its hints whatever it hears, which would pass for evidence of speech.
        options.hints = !config_.vad_threshold || std::ranges::any_of(segments, &SpeechSegment::clear);
        if (sink && (!config_.vad_threshold || is_all_clear(clip_, *config_.vad_threshold)))
            options.sink = [&](Token token, float log_prob) {
                sink(token + route_.first_token, log_prob);
                ++sent;
            };
        result_ = co_await encoded_.recognize(options);

        const std::size_t streamed = words_in(result_.words, sent);
        if (config_.vad_threshold)
            result_.omissions = drop_hallucinations(result_.words, streamed, clip_, *config_.vad_threshold);
        if (config_.missed_speech_threshold && !result_.capped)
            co_await cover(words_in(result_.words, known), streamed);

        shift_tokens(result_.words, route_.first_token);
        for (TimedWord& word : result_.words) {
            word.origin.language = run_.language;
            word.origin.language_probability = run_.probability;
            word.origin.model = route_.name;
        }
        const std::vector<Token> tokens = tokens_of(result_.words);
        const std::vector<float> log_probs = log_probs_of(result_.words);
        for (; sink && sent < tokens.size(); ++sent) sink(tokens[sent], log_probs[sent]);
        co_return std::move(result_);
    }

private:
    /// A model may end early, skip a sentence, or pass over a quiet voice.
    Async<> cover(std::size_t known, std::size_t streamed) {
        std::vector<TimedWord>& words = result_.words;
        const double least = *config_.missed_speech_threshold;
        const std::vector<Gap> gaps = find_gaps(words, streamed, clip_, least);
        for (const Gap& gap : gaps | std::views::reverse) {
            Hypothesis found;
            // By the utterance, since the same audio would fail in the same way.
            for (const FrameRange utterance : find_utterances(clip_, gap.frames))
                found.append(co_await retry(utterance));
            fill_gap(words, gap.next, found.words);
        }

        std::vector<Omission>& omissions = result_.omissions;
        for (const Gap& gap : find_gaps(words, known, clip_, least)) {
            const Omission lost{clip_.start_of(gap.speech.begin), clip_.end_of(gap.speech.end - 1),
                                gap.next < streamed ? "the model passed over it, and what follows was already streamed"
                                                    : "the model could not make out words in it"};
            std::erase_if(omissions,
                          [&](const Omission& other) { return other.start < lost.end && lost.start < other.end; });
            omissions.push_back(lost);
        }
        std::ranges::sort(omissions, {}, &Omission::start);
    }

    Async<Hypothesis> retry(FrameRange frames) {
        Clip clip = clip_.slice(frames);
        const std::unique_ptr<EncodedClip> encoded =
            co_await route_.recognizer->encode(std::move(clip), encoded_.context);
        const RecognizeOptions options{.languages = candidates(run_, config_), .hints = false};
        Hypothesis found = co_await encoded->recognize(options);
        drop_hallucinations(found.words, 0, encoded->clip, config_.vad_threshold.value_or(0), /*retry=*/true);
        co_return found;
    }

    const Route& route_;
    const LanguageRun& run_;
    EncodedClip& encoded_;
    const Clip& clip_ = encoded_.clip;
    const ASRGenerationConfig& config_ = encoded_.context.config;
    Hypothesis result_;
};

Async<Hypothesis> run_stages(Recognition recognition, std::vector<TimedWord> prefix, TokenSink sink) {
    Async<Hypothesis> running = recognition.run(std::move(prefix), std::move(sink));
    co_return co_await running;
}

}  // namespace

Async<Route> route_of(ModelRouter& router, const LanguageRun& run, const ClipContext& context) {
    return router.writer(candidates(run, context.config), context);
}

Async<Hypothesis> recognize_clip(ModelRouter& router, const Clip& clip, ClipContext context, IdentifiedClip identified,
                                 std::vector<LanguageRun> runs, std::vector<TimedWord> prefix, TokenSink sink) {
    Hypothesis whole;
    for (const LanguageRun& run : runs) {
        const Route route = co_await route_of(router, run, context);
        std::unique_ptr<EncodedClip> encoded = std::move(identified.encoded);
        if (runs.size() > 1 || identified.model != route.recognizer.get()) {
            encoded.reset();
            Clip part = clip.slice(run.frames);
            encoded = co_await route.recognizer->encode(std::move(part), context);
        }
        Async<Hypothesis> running = run_stages({route, run, *encoded}, std::exchange(prefix, {}), sink);
        whole.append(co_await running);
        if (context.stop.stop_requested()) break;  // what was streamed still needs its times
    }
    co_return whole;
}

}  // namespace vinostream
