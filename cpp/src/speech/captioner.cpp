#include "speech/captioner.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "speech/recognition.hpp"
#include "speech/segments.hpp"

namespace vinostream {
namespace {

// In seconds.
constexpr double kMargin = static_cast<double>(kSpeechMargin) / kFramesPerSecond;
/// Past the first length old words are forgotten, which keeps updates cheap. At the second, words are committed as they
/// are.
constexpr double kUsualBuffer = 12, kFullBuffer = 28;
/// Forgetting leaves this much audio, at the least and at the most, for the model to go on from.
constexpr double kLeastContext = 4, kMostContext = 9;
/// With less speech the model guesses wildly, so nothing is committed.
constexpr double kEnoughForWords = 1;
/// Over a murmur that never pauses, a turn ends when no word has come for this much longer than the pause.
constexpr double kWordlessSpeech = 6;
/// A word this old is committed even if the guesses still differ, which bounds its delay.
constexpr double kOldestTentative = 1.4;
/// A guess that has heard so much of a pause leaves nothing for the next to find.
constexpr double kEnoughPause = 1;
/// Text without an end of a sentence gets its speaker after so long, while its audio is still there.
constexpr double kLongestUnlabelled = 7;

/// A turn in another language than the last waits for so much speech, since its first words could not be taken back.
constexpr double kEnoughToSwitch = 2;
/// Within a turn, the language is named again after so long.
constexpr double kLanguageLasts = 5;

constexpr std::size_t kLongestTurnText = 8192;

double seconds_in(const Clip& clip) {
    return static_cast<double>(clip.size()) / kFramesPerSecond;
}

}  // namespace

Captioner::Captioner(ModelRouter& router, std::unique_ptr<VadModel> vad, std::shared_ptr<TurnModel> turn_model,
                     ASRGenerationConfig config, LiveOptions options, std::stop_token stop,
                     std::function<void(LiveEvent)> emit)
    : router_(router),
      config_(std::move(config)),
      options_(std::move(options)),
      stop_(std::move(stop)),
      emit_(std::move(emit)),
      vad_(std::move(vad), config_),
      endpointer_(options_, std::move(turn_model)),
      agreement_(router.tokenizer()) {}

void Captioner::label_speakers(std::shared_ptr<SpeakerNetworks> networks, SpeakerTracker tracker) {
    speakers_ = Speakers{std::move(networks), std::move(tracker)};
}

Async<> Captioner::hear(std::span<const float> samples) {
    while (!samples.empty()) {
        const std::size_t count = std::min(samples.size(), VadModel::kChunkSamples);
        const std::size_t known = buffer_.size();
        vad_.append(samples.first(count), buffer_);
        if (options_.one_speaker) foreground_.keep(buffer_, known);
        samples = samples.subspan(count);

        Turn current = turn();
        if (paused_ && current.end > guessed_until_) {
            paused_ = false;
            announce(agreement_.news());
        }
        if (current.clear && !shown_) announce({.start = current.start, .end = current.start, .speech_started = true});
        const bool has_heard_pause = paused_ && now() - current.end >= Endpointer::kHeardPause;
        if ((current.state == Turn::State::ended || has_heard_pause) && endpointer_.must_weigh(current)) {
            co_await hear_out();
            std::string text = turn_text_ + (shown_ ? shown_->tentative : "");
            co_await endpointer_.weigh(current, buffer_, std::move(text), stop_);
            current = turn();
        }
        if (current.state == Turn::State::ended) {
            co_await end_turn();
        } else if (current.state == Turn::State::silent) {
            drop_until(now() - 2 * kMargin);  // the newest frames may turn out to begin a segment
        } else if (seconds_in(buffer_) >= kFullBuffer) {
            co_await guess(Guess::forced);
            forget_old_words();
            if (seconds_in(buffer_) + kLeastContext >= kFullBuffer)
                co_await end_turn();  // a word or two in all that time
        }
    }
}

Async<> Captioner::update() {
    const Turn current = turn();
    if (current.state == Turn::State::silent || paused_) co_return;
    paused_ = current.state == Turn::State::paused;
    if (!paused_ && guessed_until_ >= current.end + kEnoughPause) co_return;
    // An ordinary guess at the start of a pause might hold up the one that counts.
    const bool is_early = options_.short_pause && current.state == Turn::State::hesitating;
    if (!paused_ && (is_early || now() - std::max(guessed_until_, current.start) < options_.update_interval)) co_return;
    co_await guess(paused_ ? Guess::careful : Guess::tentative);

    const bool all_out = !turn_text_.empty() && !paused_ && !agreement_.has_tentative();
    if (all_out && now() - agreement_.committed_until() >= options_.end_of_turn_pause + kWordlessSpeech) {
        co_await end_turn();
    } else if (seconds_in(buffer_) > kUsualBuffer) {
        forget_old_words();
    }
}

Async<> Captioner::finish() {
    vad_.flush(buffer_);
    co_await end_turn();
}

Turn Captioner::turn() const {
    Turn found = endpointer_.find_turn(buffer_);
    // The speech of a turn that is open may have been dropped, and without a threshold all sound is speech.
    if (found.state == Turn::State::silent && buffer_.size() > 0 && (shown_ || !config_.vad_threshold)) {
        const bool is_over = shown_ && now() - agreement_.committed_until() >= options_.end_of_turn_pause;
        found = {is_over && config_.vad_threshold ? Turn::State::ended : Turn::State::speaking, buffer_.start_of(0),
                 now()};
    }
    return found;
}

Async<> Captioner::guess(Guess kind) {
    ASRGenerationConfig config = config_;
    if (kind == Guess::tentative) config.fallback_temperatures.clear();
    const ClipContext context{config, stop_, Priority::interactive, /*live=*/true};
    for (;;) {
        std::vector<TimedWord> prefix = agreement_.prefix();
        if (prefix.empty() && config.vad_threshold) drop_until(turn().start - kMargin);
        if (buffer_.size() == 0) co_return;
        const double spoken = now() - turn().start;
        bool is_early = spoken < kEnoughForWords;
        const bool identifies = doubts_language(prefix.empty() && (!is_early || kind != Guess::tentative));
        IdentifiedClip identified{{{{0, buffer_.size()}}}};
        if (identifies) identified = co_await identify_languages(router_, buffer_, context, /*divide=*/prefix.empty());
        LanguageTracker languages = languages_;
        std::vector<LanguageRun> runs = languages.assign(identified.parts);
        const bool switches = !languages_.language().empty() && languages.language() != languages_.language();
        if (switches && kind == Guess::tentative && prefix.empty() && spoken < kEnoughToSwitch) {
            languages = languages_;
            runs = languages.assign(std::vector<LanguageEvidence>{{{0, buffer_.size()}}});
            is_early = true;
        }
        const Route route = co_await route_of(router_, runs.front(), context);
        if (std::ranges::any_of(prefix, [&](const TimedWord& word) { return word.origin.model != route.name; })) {
            agreement_.forget(prefix.size());  // another model cannot go on from these words
            drop_until(prefix.back().end);
            continue;
        }

        const bool is_confirmed = identified.model != route.recognizer.get() && confirms(identified, runs);
        if (RecognizerStream* stream = stream_of(*route.recognizer); stream && runs.size() == 1) {
            identified.encoded = co_await stream->encode(buffer_, context, kind == Guess::careful);
            identified.model = route.recognizer.get();
        }
        Async<Hypothesis> recognition =
            recognize_clip(router_, buffer_, context, std::move(identified), runs, std::move(prefix), {});
        Hypothesis heard = co_await recognition;
        if (!heard.words.empty()) languages_ = languages;
        if (identifies && !heard.words.empty())
            language_confirmed_ = is_confirmed ? std::optional(now()) : std::nullopt;
        const double wait = kind == Guess::forced ? kLeastContext / 2 : route.recognizer->right_context();
        const double settled = is_early ? 0 : now() - wait;
        agreement_.update(std::move(heard), settled, kind == Guess::forced ? settled : now() - kOldestTentative);
        guessed_until_ = now();
        co_await announce_sentences();
        co_return announce(agreement_.news());
    }
}

RecognizerStream* Captioner::stream_of(Recognizer& model) {
    const auto [entry, is_new] = streams_.try_emplace(&model);
    if (is_new) entry->second = model.create_stream();
    return entry->second.get();
}

bool Captioner::doubts_language(bool may_commit_first_word) const {
    if (!language_confirmed_) return true;
    return now() - *language_confirmed_ >= kLanguageLasts ||
           (may_commit_first_word && *language_confirmed_ < turn().start);
}

Async<> Captioner::hear_out() {
    const Turn current = turn();
    if (current.state != Turn::State::silent && !paused_ && guessed_until_ < current.end + kMargin)
        co_await guess(Guess::careful);
}

Async<> Captioner::end_turn() {
    const Turn current = turn();
    co_await hear_out();
    paused_ = false;
    agreement_.commit_all();
    co_await announce_sentences();
    LiveEvent event = agreement_.finish();
    co_await name_speaker(event);
    event.speech_stopped = true;
    announce(std::move(event));
    drop_until(std::max(current.end, agreement_.committed_until()));
    streams_.clear();
}

Async<> Captioner::announce_sentences() {
    if (!speakers_) co_return;
    std::vector<LiveEvent> events =
        agreement_.ended_sentences(unlabelled_since_.value_or(INFINITY) + kLongestUnlabelled);
    for (LiveEvent& event : events) {
        co_await name_speaker(event);
        announce(std::move(event));
    }
}

Async<> Captioner::name_speaker(LiveEvent& event) {
    if (!speakers_ || (!unlabelled_since_ && event.stable.empty())) co_return;
    const std::size_t begin = buffer_.frame_at(unlabelled_since_.value_or(event.start));
    const std::vector<FrameRange> sentence{{begin, std::max(begin, buffer_.frame_at(event.end))}};
    const ClipContext context{config_, stop_, Priority::interactive, /*live=*/true};
    const std::vector<Voiceprint> prints = co_await voiceprints_of(*speakers_->networks, buffer_, sentence, context);
    event.speaker = speakers_->labels.of(speakers_->tracker.label_now(prints.front()));
}

void Captioner::forget_old_words() {
    const std::vector<TimedWord> words = agreement_.prefix();
    if (words.empty() && !agreement_.has_tentative()) return drop_until(now() - kMostContext);
    // At the longest pause before a committed word, so that some text is left to go on from.
    const auto score = [&](std::size_t i) {
        const double context = now() - words[i].start;
        return words[i].start - words[i - 1].end -
               (context > kMostContext    ? context
                : context < kLeastContext ? 100
                                          : 0);
    };
    if (words.size() < 2) return;
    const std::size_t first = std::ranges::max(std::views::iota(std::size_t{1}, words.size()), {}, score);
    agreement_.forget(first);
    drop_until(std::max((words[first - 1].end + words[first].start) / 2, words[first].start - kMargin));
}

void Captioner::drop_until(double time) {
    buffer_.erase({0, buffer_.frame_at(time)});
}

void Captioner::announce(LiveEvent event) {
    if (!shown_ && !event.speech_started && event.stable.empty() && event.tentative.empty()) {
        event.speech_stopped = false;  // a noise, which nobody was told of
        if (!event.warnings.empty()) emit_(std::move(event));
        return;
    }
    if (event.speaker)
        unlabelled_since_.reset();
    else if (!unlabelled_since_ && !event.stable.empty())
        unlabelled_since_ = event.start;
    turn_text_ += event.stable;
    if (turn_text_.size() > kLongestTurnText) turn_text_ = event.stable;
    event.speech_started = !shown_;
    event.end_of_turn = event.speech_stopped && !std::exchange(turn_text_, {}).empty();
    event.paused = paused_;
    const bool changed = !shown_ || shown_->tentative != event.tentative || shown_->paused != event.paused;
    shown_ = event.speech_stopped ? std::nullopt : std::optional(event);
    if (changed || !event.stable.empty() || event.speech_stopped || event.speaker) emit_(std::move(event));
}

}  // namespace vinostream
