#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "speech/hypothesis.hpp"
#include "stream/reply_channel.hpp"
#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {

/// One recording's text as it grows. Windows are handed in as they finish, and go out to the channel in order.
class Transcription {
public:
    /// `language` is the code of the one that the caller set, or empty.
    Transcription(const Tokenizer& tokenizer, std::string language, bool word_timestamps);

    const std::shared_ptr<ReplyChannel>& channel() const { return channel_; }

    // The maker's side.

    void set_duration(double seconds);
    /// Words after `hand_over` are left to the next window. With `published`, the tokens have already gone out.
    void add(std::size_t index, Hypothesis hypothesis, double hand_over, bool published);
    /// Nothing more will be added. Ends the channel, if nothing else has.
    void complete();

    // The caller's side.

    std::optional<Segment> segment(std::size_t index) const;
    /// The transcript that ends where `reply`, a result of the channel, does.
    Transcript transcript(const GenerationResult& reply) const;

private:
    struct Finished {
        Hypothesis hypothesis;
        double hand_over;
        bool published;
    };
    /// Where a segment's words are.
    struct Sentence {
        std::size_t hypothesis, first_word, words;
    };

    void append(Finished finished);
    std::span<const TimedWord> words_of(const Sentence& sentence) const;
    void name_language(Transcript& transcript, std::size_t sentences) const;

    const std::shared_ptr<ReplyChannel> channel_;
    const std::string language_;
    const bool word_timestamps_;

    mutable std::mutex mutex_;
    mutable std::condition_variable grown_;
    std::map<std::size_t, Finished> out_of_turn_;
    std::size_t next_index_ = 0;
    std::vector<Hypothesis> hypotheses_;
    std::vector<Sentence> sentences_;
    std::size_t tokens_ = 0;
    double duration_ = 0;
    bool capped_ = false;
    bool complete_ = false;
};

}  // namespace vinostream
