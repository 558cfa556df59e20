#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "models/speech/whisper/recognizer.hpp"
#include "models/speech/whisper/rules.hpp"
#include "speech/words.hpp"

namespace vinostream {

/// One attempt at a clip's text.
struct Attempt {
    std::vector<Token> tokens;
    std::vector<float> log_probs;
    double temperature = 0;
    /// If it ended in a loop, how many tokens are left without the repeats.
    std::optional<std::size_t> loop;
    bool capped = false;

    float mean_log_prob() const;
    void keep_first(std::size_t count);
};

using TokenSink = std::function<void(Token token, float log_prob)>;

/// Runs the engine's requests for one clip of up to 30 s, which is encoded once. Every call waits for the engine, and
/// throws `Interrupted` when `stop` is requested.
class ClipDecoder {
public:
    /// Encodes the clip and forms a detection of it.
    ClipDecoder(Recognizer& recognizer, Clip clip, std::stop_token stop);

    /// A decoder for a part of the clip, which is encoded anew.
    ClipDecoder part(FrameRange range) const { return {recognizer_, clip_.slice(range), stop_}; }

    const Clip& clip() const { return clip_; }
    const Detection& detection() const { return detection_; }
    const WhisperVocabulary& vocabulary() const { return recognizer_.vocabulary(); }

    /// Decodes on from `before`, whose tokens are the start of the result. `sink`, if set, gets the new ones as they
    /// come.
    Attempt decode(const WhisperGenerationConfig& config, std::size_t language, double temperature,
                   const Attempt& before, const TokenSink& sink = {});
    /// Makes the words of an attempt and times them. This works after a stop too.
    std::vector<TimedWord> words_of(const WhisperGenerationConfig& config, std::size_t language,
                                    const Attempt& attempt);

private:
    RequestSpec request(std::vector<Token> prompt, std::span<const Token> text) const;
    GenerationResult run(RequestSpec spec, const std::stop_token& stop, const TokenSink& sink = {});
    /// Sees to it that the window's attention is that of these tokens.
    void attend(const std::vector<Token>& prompt, std::span<const Token> text);
    Focus focus(std::size_t start) const;
    std::size_t encoder_frames() const { return (clip_.size() + kFramesPerEncoderFrame - 1) / kFramesPerEncoderFrame; }

    Recognizer& recognizer_;
    Clip clip_;
    std::stop_token stop_;
    std::shared_ptr<AudioWindow> window_;
    Detection detection_;
    /// The tokens whose attention the window holds.
    std::vector<Token> attended_;
};

}  // namespace vinostream
