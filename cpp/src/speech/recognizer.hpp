#pragma once

#include <functional>
#include <stop_token>

#include "engine/engine.hpp"
#include "platform/async.hpp"
#include "speech/words.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/whisper_generation_config.hpp"

// All that cutting, guards, words and live captions know of a model.

namespace vinostream {

/// What the model makes of a clip before it writes anything. One that has no opinion leaves this as it is.
struct Detection {
    float no_speech = 0;
    /// The probability of each of the recogniser's languages, or none.
    std::vector<float> languages;

    std::optional<std::size_t> likeliest_language() const;
};

/// One attempt at a clip's text.
struct Attempt {
    std::vector<Token> tokens;
    std::vector<float> log_probs;
    double temperature = 0;
    /// If it ended in a loop, how many tokens are left without the repeats.
    std::optional<std::size_t> loop;
    bool capped = false;
    /// The probability that the model would have written nothing, or a caption such as "[Music]", had it been free to.
    float no_text = 0;
    /// Set only by a recogniser that has several.
    std::string model = {};

    float mean_log_prob() const;
    void keep_first(std::size_t count);
};

using TokenSink = std::function<void(Token token, float log_prob)>;

struct DecodeOptions {
    const WhisperGenerationConfig& config;
    /// Unset only if neither the caller nor the detection names one.
    std::optional<std::size_t> language;
    double temperature = 0;
    /// The forced start of the text.
    Attempt prefix;
    /// If set, it gets the new tokens of a generative model as they come.
    TokenSink sink;
    /// The frame of the clip at which the prefix was heard to end.
    std::size_t prefix_end = 0;
};

/// The request that a clip belongs to. Once `stop` is requested, work for it throws `Interrupted`.
struct ClipContext {
    std::stop_token stop;
    Priority priority;
    const WhisperGenerationConfig* config;
    bool live = false;
    /// The model has passed over this audio once. One that is not generative then takes more care, at more cost.
    bool second_look = false;
};

/// Up to 30 s of audio that has been through the encoder, and can be decoded any number of times.
class EncodedClip {
public:
    virtual ~EncodedClip() = default;

    virtual Async<Attempt> decode(DecodeOptions options) = 0;
    /// When each token of an attempt with these options was spoken. This works after a stop too.
    virtual Async<std::vector<TokenTime>> align(const DecodeOptions& options, const Attempt& attempt) = 0;
    /// What the model makes of each part by itself. It must cost far less than to encode them.
    virtual Async<std::vector<Detection>> detect(std::vector<FrameRange> parts) {
        co_return std::vector<Detection>(parts.size(), detection);
    }

    Clip clip;
    ClipContext context;
    Detection detection;
};

/// A model that turns speech into tokens. Its coroutines run on one event loop; any thread may call the rest.
class Recognizer {
public:
    Recognizer(Tokenizer tokenizer, std::vector<std::string> languages, bool multilingual)
        : tokenizer(std::move(tokenizer)), languages(std::move(languages)), multilingual(multilingual) {}
    virtual ~Recognizer() = default;

    virtual Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context) = 0;
    /// Throws `std::invalid_argument` if the model cannot honour a config that is sound in itself.
    virtual void validate(const WhisperGenerationConfig& config) const = 0;
    /// The tokens that the model reads before each clip's text.
    virtual std::size_t prompt_size(const WhisperGenerationConfig&) const { return 0; }
    /// Whether a language model writes the text. It can then sample, and it can write what nobody said.
    virtual bool is_generative(const WhisperGenerationConfig&, std::optional<std::size_t> /*language*/) const {
        return false;
    }
    /// Blocks until what a request with this config most likely needs is loaded.
    virtual void preload(const WhisperGenerationConfig&, bool /*live*/) {}
    virtual Description describe() const = 0;
    /// As an `Engine` has them.
    virtual PipelineMetrics metrics() const = 0;
    virtual void require_open() const = 0;
    virtual void close() = 0;

    /// The index of a language in any spelling. Throws `std::invalid_argument` if the model lacks it.
    std::size_t find_language(const std::string& name) const;

    const Tokenizer tokenizer;
    /// Their codes.
    const std::vector<std::string> languages;
    /// Whether it knows more than English.
    const bool multilingual;
};

}  // namespace vinostream
