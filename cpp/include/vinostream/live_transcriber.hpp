#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "vinostream/generation_handle.hpp"

namespace vinostream {

/// Gives the probability that a turn with this text is finished, or nothing if it cannot tell. 1 ends the turn however
/// it sounds. It runs on a thread of its own, and the transcriber waits for it.
using TurnJudge = std::function<std::optional<double>(const std::string& text)>;

/// Times are in seconds of audio.
struct LiveOptions {
    /// A pause this long ends a turn.
    double end_of_turn_pause = 0.8;
    /// How much new audio makes an update worth its cost. A CPU that cannot keep up takes more at a time.
    double update_interval = 0.4;
    /// If set, a pause this long is announced, with the text that the turn has if it ends there.
    std::optional<double> short_pause = {};
    /// If set, a turn that neither sounds nor reads as finished lasts until a pause this long.
    std::optional<double> max_turn_pause = {};
    /// Without one, the text's punctuation says how finished it reads.
    TurnJudge turn_judge = {};
    /// Ignores the voices that are much quieter than the speaker's.
    bool one_speaker = false;
};

struct LiveEvent {
    /// Newly committed text, which is never taken back. The pieces join as they are.
    std::string stable;
    /// The present guess at what follows. It replaces the last one.
    std::string tentative;
    /// When `stable` was spoken, in seconds from the first sample.
    double start = 0;
    double end = 0;
    bool end_of_turn = false;
    std::string language;
    /// The first event of a turn. It comes with the first syllable and does not wait for text; `start` is then the
    /// onset.
    bool speech_started = false;
    /// The last event of a turn. It comes without `end_of_turn` if the sound had no words.
    bool speech_stopped = false;
    /// A `short_pause` has begun. Unless the next event says that speech goes on, `tentative` is the rest of the turn.
    bool paused = false;
    /// Each gives the time of speech that got no text, and the reason.
    std::vector<std::string> warnings = {};
    /// With `diarize`, at the end of each sentence and turn: who said the text since the last event that had a speaker.
    std::optional<std::string> speaker = {};
};

class LiveSession;

/// Transcribes audio as it arrives. Any thread may use it. Destroying it closes it.
class LiveTranscriber {
public:
    explicit LiveTranscriber(std::shared_ptr<LiveSession> session);
    LiveTranscriber(LiveTranscriber&&) noexcept = default;

    /// Takes any number of samples. It waits only while two minutes of audio are untranscribed, which bounds the
    /// memory. Throws after `finish` or `close`, and if the transcriber has failed.
    void feed(std::span<const float> samples);
    /// Whether `feed` would now return at once.
    bool wait_writable(Timeout timeout = {}) const;
    /// Says that no more audio comes, which ends the turn. It does not wait.
    void finish();
    /// Ends at once, and drops the audio that is untranscribed.
    void close() { handle_.cancel(); }

    /// Waits for the next event. Gives nothing after the last, or throws what made the transcriber fail.
    std::optional<LiveEvent> read();
    /// Whether `read` would now return at once.
    bool wait_readable(Timeout timeout = {}) const { return handle_.wait_readable(timeout); }
    /// Calls `function` once, as soon as `read` would return at once. It must be quick and not use the transcriber.
    void when_readable(std::function<void()> function) { handle_.when_readable(std::move(function)); }

private:
    RequestHandle handle_;
    std::shared_ptr<LiveSession> session_;
};

}  // namespace vinostream
