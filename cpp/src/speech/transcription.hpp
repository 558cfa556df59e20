#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "speech/hypothesis.hpp"
#include "stream/reply_channel.hpp"
#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {

/// One recording's text as it grows. Windows are handed in as they finish, and their sentences go out to the channel in
/// order of time. A recording has one side, or with `Channels::split` one for each of its audio channels.
class Transcription {
public:
    struct DecodedWindow {
        Hypothesis hypothesis;
        /// Words after this time are left to the next window.
        double hand_over;
        /// Whether its tokens have already gone out.
        bool published;
        std::vector<SpeakerRun> runs = {};
    };

    Transcription(const Tokenizer& tokenizer, const WhisperGenerationConfig& config);

    const std::shared_ptr<ReplyChannel>& channel() const { return channel_; }

    // The maker's side. Its times count from the config's `start`.

    /// With a tracker, each side gets a copy, and its windows wait for their speakers.
    void set_sides(std::size_t count, const std::optional<SpeakerTracker>& tracker = {});
    void extend_to(double seconds);
    void add(std::size_t side, std::size_t index, DecodedWindow window);
    /// Nothing more will be added for this side.
    void complete(std::size_t side);
    /// Nor for any. Ends the channel, if nothing else has.
    void complete();

    // The caller's side.

    std::optional<Segment> segment(std::size_t index) const;
    /// The transcript that ends where `reply`, a result of the channel, does.
    Transcript transcript(const GenerationResult& reply) const;

private:
    struct Sentence {
        std::vector<TimedWord> words;
        std::size_t side;
        bool published;
        std::optional<std::string> speaker = {};
    };
    struct Side {
        std::map<std::size_t, DecodedWindow> out_of_turn;
        std::size_t next_index = 0;
        std::optional<TimedWord> last_word;
        std::optional<SpeakerTracker> tracker;
        /// The words of the windows that the tracker has.
        std::deque<std::vector<TimedWord>> unlabelled;
        /// They wait until no other side can have an earlier one.
        std::deque<Sentence> waiting;
        std::vector<Omission> omissions;
        bool complete = false;
    };

    void append(std::size_t side, DecodedWindow window);
    void take_labelled(std::size_t side, bool is_end);
    void divide(std::size_t side, std::span<const TimedWord> words, bool published);
    Side* next_to_speak();
    void release();
    double on_timeline(double seconds) const;
    Segment segment_of(const Sentence& sentence) const;
    std::vector<std::string> warnings_until(double seconds) const;
    void name_language(Transcript& transcript) const;
    void name_models(Transcript& transcript) const;

    const std::shared_ptr<ReplyChannel> channel_;
    /// Those that the caller named.
    const std::vector<std::string> languages_;
    const bool word_timestamps_, split_;
    const double start_;

    mutable std::mutex mutex_;
    mutable std::condition_variable grown_;
    std::vector<Side> sides_;
    std::vector<Sentence> sentences_;
    SpeakerLabels labels_;
    std::size_t tokens_ = 0;
    double duration_ = 0;
    bool capped_ = false;
    bool complete_ = false;
};

}  // namespace vinostream
