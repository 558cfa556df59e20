#pragma once

#include <deque>

#include "stream/channel.hpp"
#include "vinostream/speech.hpp"
#include "voice/phraser.hpp"
#include "voice/pronunciation.hpp"
#include "voice/text_inbox.hpp"

namespace vinostream {

/// How one request is spoken.
struct SpeechSettings {
    ReadingOptions reading;
    Prosody prosody;
    bool keeps_samples = true;
};

class SpeechChannel : public Channel<Speech> {
public:
    /// Frees the samples of the items that have been read.
    void forget_samples();

private:
    std::size_t forgotten_ = 0;
};

/// One request on its way from text to sound. Only the engine's thread uses it.
class Synthesis {
public:
    enum class State { speaking, starved, done };

    Synthesis(std::shared_ptr<TextInbox> inbox, const VoiceInfo& voice, SpeechSettings settings);

    /// Publishes the next item, or all that are made at once, if their text has come.
    /// Throws what the feed was closed with.
    State step(Voice& voice);

    const std::shared_ptr<TextInbox> inbox;
    const std::shared_ptr<SpeechChannel> channel = std::make_shared<SpeechChannel>();

private:
    /// In samples from the start of the speech.
    struct TimedWord {
        WrittenWord written;
        std::size_t start = SIZE_MAX, end = 0;
        std::size_t unplanned_ids = 0;
    };

    bool has_more();
    void read_phrase(const Voice& voice);
    void plan_utterance(Voice& voice);
    std::vector<float> render();
    void publish(std::vector<float> samples, bool is_last);

    std::size_t sample_rate_;
    Prosody prosody_;
    Phraser phraser_;
    bool keeps_samples_, is_closed_ = false;
    std::exception_ptr error_;

    /// The phrase in progress: its words, of which so many are published, and its runs that are not yet planned.
    std::vector<TimedWord> words_;
    std::size_t words_published_ = 0;
    std::deque<PhonemeRun> runs_;
    std::unique_ptr<Utterance> utterance_;
    /// The samples that the utterance has yet to give.
    std::size_t unrendered_ = 0;

    std::size_t samples_published_ = 0, bytes_published_ = 0;
    std::set<std::string> unknown_phonemes_;
    std::vector<std::string> warnings_;
};

}  // namespace vinostream
