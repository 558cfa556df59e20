#include "speech/captioner.hpp"

#include <algorithm>

#include "media/pauses.hpp"
#include "media/pitch.hpp"

namespace vinostream {
namespace {

// In frames.
constexpr std::size_t kStep = 5;
constexpr std::size_t kLeadIn = 30;
/// Past the first size old words are forgotten, which keeps updates cheap. At the second, words are committed as they
/// are.
constexpr std::size_t kUsualBuffer = 1200, kFullBuffer = 2800;

// In seconds.
/// A word this near to the end of the audio may be the first half of another.
constexpr double kUnfinished = 0.35;
/// A transducer places the last words early, and may write them before they are spoken.
constexpr double kUnfinishedForTransducer = 0.6;
constexpr double kOnset = 0.25;
/// Forgetting leaves this much audio, at the least and at the most, for the model to go on from.
constexpr double kLeastContext = 4, kMostContext = 9;
/// With less audio the model guesses wildly, and with less than the second it may be wrong about the language.
constexpr double kEnoughForWords = 1.1, kEnoughForLanguage = 3;
/// Over a background that never pauses, a turn ends when no word has come for this much longer than the pause.
constexpr double kWordlessPause = 2;
/// The same where the model hears speech. Parakeet often has no words for the first seconds after a cut in a sentence.
constexpr double kWordlessSpeech = 6;

/// A transducer is not forced through the committed words. It places those too early that it passes over, and those
/// near the end of the audio, so of two times the later is the better. The last word's is stretched to the end of its
/// phrase.
void keep_later_times(std::span<TimedWord> words, std::span<const TimedWord> committed) {
    for (std::size_t i = 0; i < std::min(words.size(), committed.size()); ++i) {
        if (words[i].end > committed[i].end && i + 1 < words.size()) continue;
        words[i].start = committed[i].start;
        words[i].end = committed[i].end;
    }
}

}  // namespace

Captioner::Captioner(Recognizer& recognizer, WhisperGenerationConfig config, LiveOptions options, std::stop_token stop,
                     std::function<void(LiveEvent)> emit)
    : recognizer_(recognizer),
      config_(std::move(config)),
      options_(options),
      context_{std::move(stop), Priority::interactive, &config_, /*live=*/true},
      emit_(std::move(emit)) {}

Async<> Captioner::hear(std::span<const float> samples) {
    while (!samples.empty()) {
        const std::size_t count = std::min(samples.size(), kStep * kFrameSamples);
        meter_.append(samples.first(count), buffer_);
        samples = samples.subspan(count);

        const FrameRange spoken = voice();
        if (spoken.size() > 0) follow_voice(spoken);
        const double last_voice = spoken.size() > 0 ? buffer_.end_of(spoken.end - 1) : committed_until_;
        if (now() - last_voice >= options_.end_of_turn_pause && (spoken.size() > 0 || turn_has_text_)) {
            co_await end_turn();
            over_music_ = false;
        } else if (spoken.size() == 0 && !turn_has_text_) {
            if (speaking_ || paused_) commit({}, 0, true);  // what seemed a voice was a noise setting in
            buffer_.erase({0, buffer_.size() - std::min(buffer_.size(), kBackgroundFrames)});
        } else if (buffer_.size() >= kFullBuffer) {
            co_await make_room();
        }
    }
}

void Captioner::follow_voice(FrameRange spoken) {
    if (paused_ && buffer_.end_of(spoken.end - 1) > last_.heard) {
        paused_ = false;
        commit(last_, committed_words_, false);
    }
    if (speaking_ || over_music_ || !ends_in_vowel(buffer_, spoken)) return;
    speaking_ = true;
    const double onset = buffer_.start_of(spoken.begin);
    emit_({.start = onset, .end = onset, .speech_started = true});
}

Async<> Captioner::update() {
    const FrameRange spoken = voice();
    if (spoken.size() == 0 || paused_) co_return;
    if (options_.short_pause && spoken.end < buffer_.size()) {
        // An ordinary guess now might hold up the one that counts.
        if (now() - buffer_.end_of(spoken.end - 1) < *options_.short_pause) co_return;
        paused_ = true;
    } else if (now() - std::max(last_.heard, buffer_.start_of(spoken.begin)) < options_.update_interval) {
        co_return;
    }
    Guess next = co_await guess(paused_);
    const std::size_t agreed = agreed_words(next);
    commit(std::move(next), agreed, false);

    const bool all_out = !paused_ && committed_words_ == last_.hypothesis.words.size();
    const double patience = last_.hypothesis.omissions.empty() ? kWordlessPause : kWordlessSpeech;
    if (turn_has_text_ && all_out && now() - committed_until_ >= options_.end_of_turn_pause + patience) {
        co_await end_turn();
        over_music_ = true;
    } else if (buffer_.size() > kUsualBuffer) {
        forget_old_words();
    }
}

Async<> Captioner::end_turn() {
    const FrameRange spoken = voice();
    // A guess that heard the voice fall silent has heard all there is.
    const bool heard_all = paused_ || spoken.size() == 0 || last_.heard >= buffer_.end_of(spoken.end - 1) + kUnfinished;
    Guess final = last_;
    if (!heard_all) final = co_await guess(true);
    const std::size_t words = final.hypothesis.words.size();
    commit(std::move(final), words, true);

    // The next turn may be starting already, too briefly to show as a voice yet.
    done_ = std::max(now() - kOnset, committed_until_);
    if (spoken.size() > 0) done_ = std::max(done_, buffer_.end_of(spoken.end - 1));
    last_ = {};
    committed_words_ = committed_tokens_ = 0;
    turn_has_text_ = false;
    buffer_.erase({0, buffer_.size() - std::min(buffer_.size(), kBackgroundFrames)});
}

FrameRange Captioner::voice() const {
    const std::size_t first = buffer_.frame_at(done_);
    const std::span<const Frame> frames = std::span(buffer_.frames).subspan(first);
    const std::vector<FrameRange> spoken = find_phrases(frames);
    if (spoken.empty()) return {};
    return {first + spoken.front().begin, first + spoken.back().end};
}

Async<Captioner::Guess> Captioner::guess(bool final) {
    // Committed text is forced on the model, so its audio must stay in.
    std::size_t begin = voice().begin;
    if (!last_.hypothesis.words.empty())
        begin = std::min(begin, buffer_.frame_at(last_.hypothesis.words.front().start));
    begin = std::max(begin - std::min(begin, kLeadIn), buffer_.frame_at(done_));
    Clip clip = buffer_.slice({std::min(begin, buffer_.size() - 1), buffer_.size()});
    const std::unique_ptr<EncodedClip> encoded = co_await recognizer_.encode(std::move(clip), context_);

    const std::optional<std::size_t> language = choose_language(recognizer_, *encoded, config_, language_);
    const double length = now() - encoded->clip.start_of(0);
    const bool sure = config_.language || !language || encoded->detection.languages[*language] >= kSureOfLanguage;

    WhisperGenerationConfig config = config_;
    if (!final) config.fallback_temperatures.clear();  // the next update is a retry anyway
    DecodeOptions options{
        config, language, 0, {tokens_of(last_.hypothesis.words), log_probs_of(last_.hypothesis.words)}};
    options.prefix.keep_first(committed_tokens_);
    const bool generative = recognizer_.is_generative(config, language);
    if (committed_tokens_ > 0)
        options.prefix_end =
            encoded->clip.frame_at(generative ? committed_until_ : last_.hypothesis.words[committed_words_ - 1].end);
    Guess result{.heard = now()};
    if ((sure && length >= kEnoughForWords) || length >= kEnoughForLanguage)
        result.settled = now() - (generative ? kUnfinished : kUnfinishedForTransducer);
    result.hypothesis = co_await transcribe_clip(recognizer_, *encoded, options);
    if (!generative)
        keep_later_times(result.hypothesis.words, std::span(last_.hypothesis.words).first(committed_words_));
    if (sure && length >= kEnoughForLanguage && !result.hypothesis.words.empty()) language_ = language;
    co_return result;
}

std::size_t Captioner::agreed_words(const Guess& guess) const {
    const std::vector<TimedWord>&words = guess.hypothesis.words, &before = last_.hypothesis.words;
    std::size_t count = committed_words_;
    while (count < std::min(words.size(), before.size()) && same_word(words[count], before[count]) &&
           words[count].end <= guess.settled)
        ++count;
    return count;
}

void Captioner::commit(Guess guess, std::size_t words, bool end_of_turn) {
    last_ = std::move(guess);
    const std::span<const TimedWord> all = last_.hypothesis.words;
    const std::vector<Token> tokens = tokens_of(all);
    words = std::min(words, all.size());
    std::size_t stable = tokens_of(all.first(words)).size();
    if (!end_of_turn && words > 0) stable -= all[words - 1].tokens.size() - all[words - 1].end_of_letters;
    stable = std::max(stable, committed_tokens_);

    const Tokenizer& tokenizer = recognizer_.tokenizer;
    LiveEvent event{.stable = tokenizer.decode(std::span(tokens).first(stable).subspan(committed_tokens_)),
                    .tentative = tokenizer.decode(std::span(tokens).subspan(stable)),
                    .start = committed_until_,
                    .end_of_turn = end_of_turn,
                    .language = all.empty() ? "" : all[std::max<std::size_t>(words, 1) - 1].origin.language};
    if (committed_words_ < (event.stable.empty() ? all.size() : words))
        event.start = std::max(event.start, all[committed_words_].start);
    event.end = words > committed_words_ ? std::max(event.start, all[words - 1].end) : event.start;
    if (!event.stable.empty()) committed_until_ = event.end;
    committed_words_ = words;
    committed_tokens_ = stable;

    // Until the turn ends, a later guess may yet find the words.
    if (end_of_turn)
        for (const Omission& omission : last_.hypothesis.omissions) event.warnings.push_back(omission.message());

    turn_has_text_ |= !event.stable.empty();
    event.end_of_turn &= turn_has_text_;
    paused_ &= !end_of_turn;
    if (!speaking_ && event.stable.empty() && event.tentative.empty()) {
        if (!event.warnings.empty()) emit_(std::move(event));
        return;
    }

    event.speech_started = !std::exchange(speaking_, !end_of_turn);
    event.speech_stopped = end_of_turn;
    event.paused = paused_;
    bool changed = std::exchange(shown_, event.tentative) != event.tentative;
    changed |= std::exchange(shown_paused_, paused_) != paused_;
    if (changed || !event.stable.empty() || end_of_turn) emit_(std::move(event));
}

void Captioner::forget_old_words() {
    std::vector<TimedWord>& words = last_.hypothesis.words;
    // The longest pause before a committed word, so that some text is left to go on from.
    std::size_t kept = 0;
    double best = 0;
    for (std::size_t i = 1; i < committed_words_; ++i) {
        const double context = now() - words[i].start;
        const double score = words[i].start - words[i - 1].end +
                             (context > kMostContext    ? -context
                              : context < kLeastContext ? -100
                                                        : 0);
        if (kept > 0 && score <= best) continue;
        kept = i;
        best = score;
    }
    if (words.empty()) done_ = std::max(done_, now() - kLeastContext);
    if (kept > 0) {
        done_ = std::max((words[kept - 1].end + words[kept].start) / 2, words[kept].start - 0.5);
        committed_tokens_ -= tokens_of(std::span(words).first(kept)).size();
        committed_words_ -= kept;
        words.erase(words.begin(), words.begin() + kept);
    }
    buffer_.erase({0, buffer_.frame_at(done_)});
}

Async<> Captioner::make_room() {
    Guess next = co_await guess(true);
    std::size_t old = 0;
    for (const TimedWord& word : next.hypothesis.words) old += word.end < now() - kLeastContext / 2;
    commit(std::move(next), std::max(old, committed_words_), false);
    forget_old_words();
    if (buffer_.size() + kBackgroundFrames >= kFullBuffer) co_await end_turn();  // a word or two in all that time
}

}  // namespace vinostream
