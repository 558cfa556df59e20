#include "speech/language_id.hpp"

#include <algorithm>

#include "speech/languages.hpp"
#include "speech/segments.hpp"

namespace vinostream {
namespace {

/// Scores count in proportion to their speech up to so many seconds. In a word or two, a model hears any language.
constexpr double kEnoughSpeech = 2;
/// The odds that a first language needs against all others, and a new one against the one that holds. One that has been
/// spoken before needs even odds.
constexpr double kOddsToTell = 5, kOddsToSwitch = 25;
/// In much less, a model often mistakes the language.
constexpr std::size_t kGlanceFrames = 350;
/// The probability at which a glance is enough.
constexpr float kPlain = 0.85F;

const LanguageScores::value_type& likeliest(const LanguageScores& scores) {
    return *std::ranges::max_element(scores, {}, &LanguageScores::value_type::second);
}

bool outweighs(const LanguageEvidence& part, double rival, double odds) {
    return likeliest(part.scores).second * std::min(part.seconds / kEnoughSpeech, 1.0) > rival * odds;
}

bool tells_language(const LanguageEvidence& part) {
    if (part.scores.size() <= 1) return !part.scores.empty();
    return part.seconds >= kEnoughSpeech || outweighs(part, 1 - likeliest(part.scores).second, kOddsToTell);
}

LanguageEvidence weigh(LanguageScores scores, const Clip& clip, FrameRange frames, const ASRGenerationConfig& config) {
    if (const std::vector<std::string> allowed = named_languages(config); !allowed.empty()) {
        std::erase_if(scores, [&](const auto& score) { return std::ranges::count(allowed, score.first) == 0; });
        float total = 0;
        for (auto& [code, score] : scores) total += score += 1e-20F;
        for (auto& [code, score] : scores) score /= total;
    }
    return {frames, seconds_of_speech(clip, frames), std::move(scores)};
}

Async<LanguageEvidence> listen(EncodedClip& encoded, FrameRange frames) {
    LanguageScores scores = co_await encoded.identify(frames);
    co_return weigh(std::move(scores), encoded.clip, frames, encoded.context.config);
}

Async<LanguageEvidence> glance_at(Recognizer& detector, const Clip& clip, FrameRange frames, ClipContext context) {
    const std::size_t margin = (frames.size() - std::min(frames.size(), kGlanceFrames)) / 2;
    Clip middle = clip.slice({frames.begin + margin, frames.end - margin});
    LanguageScores scores = co_await detector.glance(std::move(middle), context);
    co_return weigh(std::move(scores), clip, frames, context.config);
}

/// Most clips are plainly in one language, which the middle of each utterance shows. Of any other it has no scores.
Async<LanguageEvidence> glance_over(Recognizer& detector, const Clip& clip, ClipContext context, bool divide) {
    const FrameRange all{0, clip.size()};
    std::vector<Async<LanguageEvidence>> glances;
    for (const FrameRange frames : divide ? find_utterances(clip, all) : std::vector{all})
        if (seconds_of_speech(clip, frames) > 0) glances.push_back(glance_at(detector, clip, frames, context));
    const std::vector<LanguageEvidence> parts = co_await all_of(std::move(glances));

    LanguageEvidence whole{all};
    for (const LanguageEvidence& part : parts) whole.seconds += part.seconds;
    for (const LanguageEvidence& part : parts)
        for (const auto& [code, score] : part.scores)
            whole.scores[code] += score * static_cast<float>(part.seconds / whole.seconds);
    const auto dissents = [&](const LanguageEvidence& part) {
        return tells_language(part) && likeliest(part.scores).first != likeliest(whole.scores).first;
    };
    if (whole.scores.empty() || likeliest(whole.scores).second < kPlain || std::ranges::any_of(parts, dissents))
        whole.scores.clear();
    co_return whole;
}

}  // namespace

Async<IdentifiedClip> identify_languages(ModelRouter& router, const Clip& clip, ClipContext context, bool divide) {
    const FrameRange all{0, clip.size()};
    std::vector<std::string> expected =
        router.languages().size() == 1 ? router.languages() : named_languages(context.config);
    IdentifiedClip result{{{all}}};
    LanguageEvidence& whole = result.parts.front();
    if (expected.size() == 1) {
        whole.scores[expected.front()] = 1;
        co_return result;
    }

    Route route = co_await router.detector(expected, context);
    if (router.only_detects(expected, context)) {
        const LanguageEvidence glimpse = co_await glance_over(*route.recognizer, clip, context, divide);
        if (tells_language(glimpse) && router.only_detects({likeliest(glimpse.scores).first}, context)) {
            whole = glimpse;
            co_return result;
        }
    }
    for (int pass = 0; pass < 2 && route.recognizer.get() != result.model; ++pass) {
        result.model = route.recognizer.get();
        result.encoded = co_await route.recognizer->encode(clip, context);
        whole = co_await listen(*result.encoded, all);
        if (!tells_language(whole)) co_return result;
        expected = {likeliest(whole.scores).first};
        if (pass == 0) route = co_await router.detector(expected, context);
    }

    const std::vector<FrameRange> utterances = find_utterances(clip, all);
    if (!divide || utterances.size() == 1) co_return result;
    std::vector<Async<LanguageEvidence>> listening;
    for (const FrameRange frames : utterances) listening.push_back(listen(*result.encoded, frames));
    const std::vector<LanguageEvidence> parts = co_await all_of(std::move(listening));
    whole.frames = {};
    result.parts.insert(result.parts.end(), parts.begin(), parts.end());
    co_return result;
}

bool confirms(const IdentifiedClip& clip, std::span<const LanguageRun> runs) {
    const LanguageScores& scores = clip.parts.front().scores;
    return runs.size() == 1 && !scores.empty() && likeliest(scores).first == runs.front().language;
}

std::vector<LanguageRun> LanguageTracker::assign(std::span<const LanguageEvidence> parts) {
    std::vector<LanguageRun> runs;
    for (const LanguageEvidence& part : parts) {
        if (!part.scores.empty()) {
            const auto& [language, probability] = likeliest(part.scores);
            const auto held = part.scores.find(language_);
            const double odds = spoken_.contains(language) ? 1 : kOddsToSwitch;
            if (held == part.scores.end() ? tells_language(part) : outweighs(part, held->second, odds))
                language_ = language;
            if (language == language_) spoken_[language] = probability;
        }
        if (part.frames.size() == 0) continue;
        if (runs.empty() || runs.back().language != language_)
            runs.push_back({part.frames, language_, language_.empty() ? 0 : spoken_[language_]});
        runs.back().frames.end = part.frames.end;
    }
    return runs;
}

}  // namespace vinostream
