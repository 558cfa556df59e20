#pragma once

#include <functional>
#include <map>
#include <stop_token>

#include "engine/engine.hpp"
#include "platform/async.hpp"
#include "speech/clip.hpp"
#include "speech/hypothesis.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/whisper_generation_config.hpp"

// All that the stages know of a model.

namespace vinostream {

/// The probability of each language, by its code. Empty from a model that cannot tell.
using LanguageScores = std::map<std::string, float>;

using TokenSink = std::function<void(Token token, float log_prob)>;

/// The request that a clip belongs to. Once `stop` is requested, work for it throws `Interrupted`.
struct ClipContext {
    const ASRGenerationConfig& config;
    std::stop_token stop;
    Priority priority;
    bool live = false;
};

struct RecognizeOptions {
    /// The codes of those that the speech may be in, or none for any.
    std::vector<std::string> languages;
    /// Words that were heard in the start of the same audio. The result begins with their tokens.
    std::vector<TimedWord> prefix = {};
    /// A model may give it the first of its new tokens early. The result then has them, even after a stop.
    TokenSink sink = {};
    /// Whether `initial_prompt` and `hotwords` apply.
    bool hints = true;
};

/// Up to 30 s of audio that has been through a model's encoder.
class EncodedClip {
public:
    EncodedClip(Clip clip, ClipContext context) : clip(std::move(clip)), context(std::move(context)) {}
    virtual ~EncodedClip() = default;

    /// Its words, with their times.
    virtual Async<Hypothesis> recognize(RecognizeOptions options) = 0;
    /// The language of a part, at far less cost than to encode that. The rest of the clip may colour it.
    virtual Async<LanguageScores> identify(FrameRange) { co_return LanguageScores(); }

    const Clip clip;
    const ClipContext context;
};

/// A model's state for one source of live audio.
class RecognizerStream {
public:
    virtual ~RecognizerStream() = default;

    /// As `Recognizer::encode`, but as far as `clip` begins like the one before, it may go on from what it computed
    /// then. A `careful` pass may be the last for these words. The result serves until the next call.
    virtual Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context, bool careful) = 0;
};

/// A model that turns speech into words. Its coroutines run on one event loop; any thread may call the rest.
class Recognizer {
public:
    Recognizer(Tokenizer tokenizer, std::vector<std::string> languages)
        : tokenizer(std::move(tokenizer)), languages(std::move(languages)) {}
    virtual ~Recognizer() = default;

    virtual Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context) = 0;
    /// The language of a few seconds, at far less cost than `encode` and less surely.
    virtual Async<LanguageScores> glance(Clip, ClipContext) { co_return LanguageScores(); }
    /// Null if the model can keep nothing from one clip to the next.
    virtual std::unique_ptr<RecognizerStream> create_stream() { return nullptr; }
    /// Throws `std::invalid_argument` if the model cannot honour a config that is sound in itself.
    virtual void validate(const ASRGenerationConfig& config) const = 0;
    /// The seconds of audio that must follow a word before the model can be trusted with it.
    virtual double right_context() const = 0;
    virtual Description describe() const = 0;
    /// As an `Engine` has them.
    virtual PipelineMetrics metrics() const = 0;
    virtual void require_open() const = 0;
    virtual void close() = 0;

    const Tokenizer tokenizer;
    /// Their codes.
    const std::vector<std::string> languages;
};

}  // namespace vinostream
