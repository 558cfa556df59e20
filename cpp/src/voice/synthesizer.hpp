#pragma once

#include "engine/engine.hpp"
#include "stream/channel.hpp"
#include "vinostream/speech.hpp"
#include "vinostream/text_feed.hpp"
#include "voice/voice.hpp"

namespace vinostream {

/// A voice on an engine, which is yet to be started. A step makes one item for each running request.
class Synthesizer {
public:
    explicit Synthesizer(Voice voice);

    std::shared_ptr<Channel<Speech>> speak(const TextFeed& text, Prosody prosody, Priority priority);

    const VoiceInfo info;
    const std::shared_ptr<Engine> engine;
};

}  // namespace vinostream
