#pragma once

#include <functional>
#include <optional>
#include <span>

#include "speech/accounting.hpp"
#include "vinostream/live_transcriber.hpp"

namespace vinostream {

/// Turns audio that is still arriving into events, by LocalAgreement-2: it decodes the last seconds again and again,
/// each time going on from the text that is committed, and commits the words on which two guesses in a row agree. A
/// model that was trained on whole utterances changes its mind about the last words, but seldom twice.
class Captioner {
public:
    Captioner(Recognizer& recognizer, WhisperGenerationConfig config, LiveOptions options, std::stop_token stop,
              std::function<void(LiveEvent)> emit);

    /// Takes whole frames, except at the very end. It decodes only to end a turn or to make room.
    Async<> hear(std::span<const float> samples);
    /// Makes a new guess, if enough has been heard since the last.
    Async<> update();
    Async<> end_turn();

private:
    struct Guess {
        Hypothesis hypothesis;
        /// How far the audio went, in seconds.
        double heard = 0;
        /// Words that end by this time rest on enough audio to be committed.
        double settled = 0;
    };

    double now() const { return meter_.seconds(); }
    /// In the buffer's frames, from the first voice that no turn has taken to the last. Empty between turns.
    FrameRange voice() const;
    /// Announces that a turn has begun, or goes on after a short pause, without waiting for the model.
    void follow_voice(FrameRange spoken);
    Async<Guess> guess(bool final);
    std::size_t agreed_words(const Guess& guess) const;
    void commit(Guess guess, std::size_t words, bool end_of_turn);
    void forget_old_words();
    Async<> make_room();

    Recognizer& recognizer_;
    const WhisperGenerationConfig config_;
    const LiveOptions options_;
    const ClipContext context_;
    const std::function<void(LiveEvent)> emit_;

    Meter meter_;
    Clip buffer_;
    /// Audio before this time is done with. A little stays in the buffer, as the background to judge the rest by.
    double done_ = 0;
    std::optional<std::size_t> language_;

    Guess last_;
    /// The start of `last_` that has gone out. The last word's punctuation waits for the word after it.
    std::size_t committed_words_ = 0, committed_tokens_ = 0;
    double committed_until_ = 0;
    std::string shown_;
    bool turn_has_text_ = false;
    /// Whether a turn's first event has gone out, and not yet its last.
    bool speaking_ = false;
    /// Whether `last_` is the final guess made in a short pause that still lasts; and whether the last event said so.
    bool paused_ = false, shown_paused_ = false;
    /// Under music, which has a pitch and never pauses, only words start a turn.
    bool over_music_ = false;
};

}  // namespace vinostream
