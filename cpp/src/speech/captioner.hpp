#pragma once

#include "speech/endpointer.hpp"
#include "speech/foreground.hpp"
#include "speech/language_id.hpp"
#include "speech/local_agreement.hpp"
#include "speech/voiceprints.hpp"

namespace vinostream {

/// Turns audio that is still arriving into events. It puts the last seconds through the stages of a recording again and
/// again, each time going on from the text that is committed.
class Captioner {
public:
    Captioner(ModelRouter& router, std::unique_ptr<VadModel> vad, std::shared_ptr<TurnModel> turn_model,
              ASRGenerationConfig config, LiveOptions options, std::stop_token stop,
              std::function<void(LiveEvent)> emit);

    /// From now on each sentence gets its speaker.
    void label_speakers(std::shared_ptr<SpeakerNetworks> networks, SpeakerTracker tracker);
    /// It decodes only to end a turn or to make room.
    Async<> hear(std::span<const float> samples);
    /// Makes a new guess, if enough has been heard since the last.
    Async<> update();
    /// At the end of the audio.
    Async<> finish();

private:
    enum class Guess {
        /// A later one can mend it.
        tentative,
        /// It may be the turn's last.
        careful,
        /// Its older words are committed as they are.
        forced,
    };

    double now() const { return vad_.seconds(); }
    Turn turn() const;
    Async<> guess(Guess kind);
    /// Null if the model has none.
    RecognizerStream* stream_of(Recognizer& model);
    /// Whether the language is worth the time that it takes to name it.
    bool doubts_language(bool may_commit_first_word) const;
    /// Makes sure that the last guess has heard the speech end.
    Async<> hear_out();
    Async<> end_turn();
    /// Announces the committed sentences that have ended, if speakers are labelled.
    Async<> announce_sentences();
    /// Gives an event that ends a sentence its speaker.
    Async<> name_speaker(LiveEvent& event);
    void forget_old_words();
    /// Audio before `time` is not needed again.
    void drop_until(double time);
    void announce(LiveEvent event);

    ModelRouter& router_;
    const ASRGenerationConfig config_;
    const LiveOptions options_;
    const std::stop_token stop_;
    const std::function<void(LiveEvent)> emit_;

    Vad vad_;
    Foreground foreground_;
    Endpointer endpointer_;
    Clip buffer_;
    LanguageTracker languages_;
    /// When a detector last confirmed the language. Never, if it is the model that writes, which tells it for free.
    std::optional<double> language_confirmed_;
    /// Of this turn.
    std::map<const Recognizer*, std::unique_ptr<RecognizerStream>> streams_;
    LocalAgreement agreement_;
    /// How far the audio of the last guess went, and whether that was the careful one of a short pause that still
    /// lasts.
    double guessed_until_ = 0;
    bool paused_ = false;

    struct Speakers {
        std::shared_ptr<SpeakerNetworks> networks;
        SpeakerTracker tracker;
        SpeakerLabels labels = {};
    };
    std::optional<Speakers> speakers_;
    /// Where the text begins that has gone out without a speaker.
    std::optional<double> unlabelled_since_;

    /// The last event of the turn, if it has had one.
    std::optional<LiveEvent> shown_;
    /// Its committed text, or the end of that.
    std::string turn_text_;
};

}  // namespace vinostream
