#pragma once

#include <deque>

#include "stream/channel.hpp"
#include "vinostream/speech.hpp"
#include "voice/pronunciation.hpp"
#include "voice/text_inbox.hpp"

namespace vinostream {

/// One request on its way from text to sound. Only the engine's thread uses it.
class Synthesis {
public:
    enum class State { speaking, starved, done };

    Synthesis(std::shared_ptr<TextInbox> inbox, const VoiceInfo& voice, Prosody prosody);

    /// Publishes the next item, if the text for it has come. Throws what the feed was closed with.
    State step(Voice& voice);

    const std::shared_ptr<TextInbox> inbox;
    const std::shared_ptr<Channel<Speech>> channel = std::make_shared<Channel<Speech>>();

private:
    /// In samples from the start of the speech.
    struct TimedWord {
        WrittenWord written;
        std::size_t start = SIZE_MAX, end = 0;
        std::size_t unplanned_ids = 0;
    };

    bool has_more();
    void read_phrase(Voice& voice);
    void plan_utterance(Voice& voice);
    void publish(std::vector<float> samples, bool is_last);

    std::size_t sample_rate_;
    Prosody prosody_;
    Phraser phraser_;
    bool is_closed_ = false;
    std::exception_ptr error_;

    /// The phrase in progress: its words, of which so many are published, and its runs that are not yet planned.
    std::vector<TimedWord> words_;
    std::size_t words_published_ = 0;
    std::deque<PhonemeRun> runs_;
    std::unique_ptr<Utterance> utterance_;
    std::size_t frames_ = 0, frames_rendered_ = 0;

    std::size_t samples_published_ = 0, bytes_published_ = 0;
    std::set<std::string> unknown_phonemes_;
    std::vector<std::string> warnings_;
};

}  // namespace vinostream
