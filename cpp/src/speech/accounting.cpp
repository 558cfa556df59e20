#include "speech/accounting.hpp"

#include <algorithm>
#include <cmath>

#include "media/pauses.hpp"
#include "media/pitch.hpp"
#include "speech/second_reading.hpp"

namespace vinostream {
namespace {

// Lengths are in frames of 10 ms.

/// A clip leaves the usual language only with this much voice in another that is this likely.
constexpr std::size_t kFramesToSwitch = 200;
constexpr float kProbabilityToSwitch = 0.85F;
/// A part is encoded by itself, to find that out, if the cheap detection gives another language this much.
constexpr float kProbabilityToPropose = 0.6F;
/// Before such a pause, so little voice is an utterance.
constexpr std::size_t kLongPause = 60, kShortUtterance = 50;
/// A word has at least so many frames with a pitch, and a breath or a click has not.
constexpr std::size_t kVowel = 10;
/// Sound this near to a word is its own beginning or end, unless it goes on for this long.
constexpr std::size_t kWordEdge = 10, kLongestEdge = 100;
/// One token may stand for several digits, and its time for only one of them.
constexpr std::size_t kNumberEdge = 100;
/// A model that finds no word in a longer clip may find some in its halves.
constexpr std::size_t kShortClip = 800;
/// Left on either side of a stretch that is cut out.
constexpr std::size_t kMargin = 30;
/// How often a stretch is cut out of one that was itself cut out.
constexpr std::size_t kDeepestCut = 12;

std::span<const Frame> frames_of(const Clip& clip, FrameRange range) {
    return std::span(clip.frames).subspan(range.begin, range.size());
}

void insert(Hypothesis& whole, std::size_t before, const Hypothesis& part) {
    whole.words.insert(whole.words.begin() + before, part.words.begin(), part.words.end());
    whole.omissions.insert(whole.omissions.end(), part.omissions.begin(), part.omissions.end());
    whole.capped |= part.capped;
}

/// The clip in parts that meet in pauses, each with enough voice to tell its language.
std::vector<FrameRange> utterances(const Clip& clip) {
    const std::vector<FrameRange> phrases = find_phrases(clip.frames);
    std::vector<FrameRange> parts{{0, clip.size()}};
    std::size_t voice = 0;
    for (std::size_t i = 0; i + 1 < phrases.size(); ++i) {
        voice += phrases[i].size();
        const std::size_t pause = phrases[i + 1].begin - phrases[i].end;
        if (voice < (pause >= kLongPause ? kShortUtterance : kFramesToSwitch)) continue;
        parts.back().end = phrases[i].end + pause / 2;
        parts.push_back({parts.back().end, clip.size()});
        voice = 0;
    }
    return parts;
}

class Accounting {
public:
    Accounting(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options, std::size_t depth,
               bool suspect)
        : recognizer_(recognizer), encoded_(encoded), options_(options), depth_(depth), suspect_(suspect) {}

    Async<Hypothesis> run() {
        std::vector<Part> parts = co_await split_by_language();
        if (parts.empty()) {
            Guarded guarded = co_await decode_guarded(recognizer_, encoded_, options_, suspect_);
            result_ = std::move(guarded.hypothesis);
            sent_ = guarded.sent;
            silent_ = guarded.silent;
            if (needs_second_reading())
                result_.words = co_await read_again(recognizer_, encoded_, options_, result_.words);
            if (!result_.capped && config_.missed_speech_threshold) co_await cover_gaps();
        }
        for (Part& part : parts) {
            const Hypothesis found = co_await transcribe(part, config_, suspect_);
            insert(result_, result_.words.size(), found);
        }
        std::ranges::sort(result_.omissions, {}, &Omission::start);

        const std::vector<Token> tokens = tokens_of(result_.words);
        const std::vector<float> log_probs = log_probs_of(result_.words);
        for (std::size_t i = sent_; options_.sink && i < tokens.size(); ++i) options_.sink(tokens[i], log_probs[i]);
        co_return std::move(result_);
    }

private:
    struct Part {
        std::unique_ptr<EncodedClip> encoded;
        std::optional<std::size_t> language;
    };

    Async<Part> cut_out(FrameRange range, ClipContext context) {
        Clip clip = clip_.slice(range);
        Part part;
        part.encoded = co_await recognizer_.encode(std::move(clip), context);
        part.language = choose_language(recognizer_, *part.encoded, config_, options_.language);
        co_return part;
    }

    Async<Hypothesis> transcribe(Part& part, const WhisperGenerationConfig& config, bool suspect) {
        const DecodeOptions options{config, part.language};
        Accounting accounting(recognizer_, *part.encoded, options, depth_ + 1, suspect);
        co_return co_await accounting.run();
    }

    /// Gives nothing if the clip is in one language. The cheap detection of parts proposes where to cut, and the parts'
    /// own encodings decide.
    Async<std::vector<Part>> split_by_language() {
        std::vector<Part> parts;
        const bool is_free = !config_.language && options_.language && options_.prefix.tokens.empty();
        if (!is_free || !recognizer_.multilingual || depth_ >= kDeepestCut) co_return parts;
        const std::vector<FrameRange> ranges = utterances(clip_);
        if (ranges.size() < 2) co_return parts;

        const std::vector<Detection> detections = co_await encoded_.detect(ranges);
        std::vector<FrameRange> runs;
        std::optional<std::size_t> current;
        for (std::size_t i = 0; i < ranges.size(); ++i) {
            const std::size_t likeliest = detections[i].likeliest_language().value_or(0);
            const bool sure = detections[i].languages[likeliest] >= kProbabilityToPropose;
            if (runs.empty() || (sure && current && likeliest != current)) runs.push_back(ranges[i]);
            runs.back().end = ranges[i].end;
            if (sure) current = likeliest;
        }
        if (runs.size() < 2) co_return parts;
        for (const FrameRange run : runs) parts.push_back(co_await cut_out(run, encoded_.context));
        if (std::ranges::all_of(parts, [&](const Part& part) { return part.language == options_.language; }))
            parts.clear();
        co_return parts;
    }

    /// The voice in the gap before word `next` that belongs to neither neighbour, if there is enough of it.
    std::optional<FrameRange> uncovered(std::size_t next) const {
        const std::vector<TimedWord>& words = result_.words;
        const bool after_word = next > 0, before_word = next < words.size();
        const FrameRange gap{after_word ? std::max(clip_.frame_at(words[next - 1].end), options_.prefix_end) : 0,
                             before_word ? clip_.frame_at(words[next].start) : clip_.size()};
        if (gap.end <= gap.begin + 2 * kWordEdge) return std::nullopt;

        const auto reach = [](const TimedWord& word) { return is_number(word) ? kNumberEdge : kWordEdge; };
        std::optional<FrameRange> voice;
        for (const FrameRange own : find_phrases(frames_of(clip_, gap))) {
            const bool touches = (after_word && own.begin < reach(words[next - 1])) ||
                                 (before_word && own.end + reach(words[next]) > gap.size());
            if (touches && own.size() < kLongestEdge) continue;
            voice = {voice ? voice->begin : gap.begin + own.begin, gap.begin + own.end};
        }
        const auto least =
            static_cast<std::size_t>(std::min(*config_.missed_speech_threshold, 60.0) * kFramesPerSecond);
        // By its own level, since a speaker whom the model passes over may be far quieter than the one beside them.
        if (!voice || count_voiced(frames_of(clip_, *voice)) < least) return std::nullopt;
        if (count_pitched(clip_, *voice, kVowel) < kVowel) return std::nullopt;
        return FrameRange{std::max(voice->begin, gap.begin + kMargin) - kMargin,
                          std::min(voice->end + kMargin, gap.end)};
    }

    bool needs_second_reading() const {
        if (sent_ > 0 || result_.capped || suspect_ || !may_read_again(recognizer_, encoded_, options_)) return false;
        return sounds_like_talk(result_.words) || passed_over_voice();
    }

    /// In talk, even a reading that is sure and fluent leaves out what others put in. It hardly ever does in a book.
    /// Voice after the last word tells only of a loop or an early end.
    bool passed_over_voice() const {
        if (!config_.missed_speech_threshold) return false;
        for (std::size_t next = 0; next < result_.words.size(); ++next)
            if (uncovered(next)) return true;
        return false;
    }

    /// How many words the first so many tokens reach into.
    std::size_t words_in(std::size_t tokens) const {
        std::size_t count = 0;
        for (std::size_t seen = 0; count < result_.words.size() && seen < tokens; ++count)
            seen += result_.words[count].tokens.size();
        return count;
    }

    bool could_take_more_care() const {
        return !silent_ && !encoded_.context.second_look && !recognizer_.is_generative(config_, options_.language);
    }

    ClipContext careful() const {
        ClipContext context = encoded_.context;
        context.second_look = true;
        return context;
    }

    /// A model may end early, skip a sentence, or pass over a quiet voice.
    Async<> cover_gaps() {
        const std::size_t first = words_in(options_.prefix.tokens.size()), streamed = words_in(sent_);
        if (first > 0 && could_take_more_care() && uncovered(first)) {
            // By itself, the stretch after a prefix would often begin with the prefix's last words again.
            const Part whole = co_await cut_out({0, clip_.size()}, careful());
            Accounting accounting(recognizer_, *whole.encoded, options_, depth_ + 1, suspect_);
            result_ = co_await accounting.run();
            co_return;
        }
        const std::size_t last = result_.words.size();
        for (std::size_t next = last + 1; next-- > first;) {
            const std::optional<FrameRange> gap = uncovered(next);
            if (!gap) continue;
            Hypothesis found = co_await second_look(*gap);
            if (next < streamed && !found.words.empty())
                found = {
                    .omissions = {omission(*gap, "the model passed over it, and what follows was already streamed")}};
            insert(result_, next, found);
        }
    }

    Async<Hypothesis> second_look(FrameRange gap) {
        // Nearly the same audio, put to the model in the same way, would fail in the same way.
        const bool put_otherwise = has_prompt(config_) || could_take_more_care();
        const bool short_and_wordless = result_.words.empty() && gap.size() <= kShortClip;
        Hypothesis all;
        if ((short_and_wordless && !put_otherwise) || depth_ >= kDeepestCut) {
            if (!silent_) all.omissions = {omission(gap, "the model could not make out words in it")};
            co_return all;
        }

        std::vector<FrameRange> ranges{gap};
        if (5 * gap.size() > 4 * clip_.size() && !put_otherwise) {
            const std::size_t middle = best_pause(clip_.frames, {gap.begin + gap.size() / 3, gap.end - gap.size() / 3});
            ranges = {{gap.begin, middle}, {middle, gap.end}};
        }
        const WhisperGenerationConfig plain = without_prompt(config_);
        for (const FrameRange range : ranges) {
            Part part = co_await cut_out(range, careful());
            const Hypothesis found = co_await transcribe(part, plain, /*suspect=*/true);
            insert(all, all.words.size(), found);
        }
        co_return all;
    }

    Omission omission(FrameRange range, std::string reason) const {
        return {clip_.start_of(range.begin), clip_.end_of(range.end - 1), std::move(reason)};
    }

    Recognizer& recognizer_;
    EncodedClip& encoded_;
    const Clip& clip_ = encoded_.clip;
    const DecodeOptions& options_;
    const WhisperGenerationConfig& config_ = options_.config;
    const std::size_t depth_;
    const bool suspect_;

    Hypothesis result_;
    std::size_t sent_ = 0;
    bool silent_ = false;
};

Async<Hypothesis> run(Accounting accounting) {
    co_return co_await accounting.run();
}

}  // namespace

std::optional<std::size_t> choose_language(const Recognizer& recognizer, const EncodedClip& encoded,
                                           const WhisperGenerationConfig& config, std::optional<std::size_t> usual) {
    if (config.language) return recognizer.find_language(*config.language);
    const std::optional<std::size_t> likeliest = encoded.detection.likeliest_language();
    if (!usual || !likeliest || usual == likeliest) return likeliest;
    const bool clear = encoded.detection.languages[*likeliest] >= kProbabilityToSwitch &&
                       count_voiced(encoded.clip.frames) >= kFramesToSwitch;
    return clear ? likeliest : usual;
}

Async<Hypothesis> transcribe_clip(Recognizer& recognizer, EncodedClip& encoded, const DecodeOptions& options) {
    return run(Accounting(recognizer, encoded, options, 0, false));
}

}  // namespace vinostream
