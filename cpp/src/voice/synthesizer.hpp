#pragma once

#include "engine/engine.hpp"
#include "stream/channel.hpp"
#include "vinostream/speech.hpp"
#include "vinostream/text_feed.hpp"
#include "voice/synthesis.hpp"

namespace vinostream {

/// A voice on an engine, which is yet to be started. A step makes one item for each running request.
class Synthesizer {
public:
    explicit Synthesizer(const std::shared_ptr<Voice>& voice);

    std::shared_ptr<Channel<Speech>> speak(const TextFeed& text, SpeechSettings settings, Priority priority);
    /// For its const members. Throws once the engine is closed, which frees it.
    std::shared_ptr<const Voice> voice() const;

    const VoiceInfo info;
    const std::shared_ptr<Engine> engine;

private:
    std::weak_ptr<const Voice> voice_;
};

}  // namespace vinostream
