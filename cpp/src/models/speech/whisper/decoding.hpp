#pragma once

#include "decoding/token_engine.hpp"
#include "models/speech/speech_model.hpp"
#include "models/speech/whisper/rules.hpp"
#include "speech/alignment.hpp"

namespace vinostream {

/// One attempt at a window's text.
struct Attempt {
    std::vector<Token> tokens;
    std::vector<float> log_probs;
    double temperature = 0;
    /// If it ended in a loop, how many tokens are left without the repeats.
    std::optional<std::size_t> loop = {};
    bool capped = false;
};

/// The requests of one window. It is the conditioning of each, so it is encoded once.
class WhisperDecoding {
public:
    /// The window holds `frames` of audio.
    WhisperDecoding(TokenEngine& engine, const WhisperVocabulary& vocabulary, std::shared_ptr<AudioWindow> window,
                    std::size_t frames, std::size_t alignment_heads, const ClipContext& context);

    /// Of the whole window, which this encodes.
    Async<Detection> detect() { return detect_in(window_); }
    /// Cross-attention is masked to the part, so it costs one step of the decoder.
    Async<Detection> detect(FrameRange part);
    /// Goes on from the text of `start`, at its temperature. A sink gets the new tokens as they come.
    Async<Attempt> decode(std::vector<Token> prompt, Attempt start, TokenSink sink);
    /// When each token was spoken. This works after a stop too.
    Async<std::vector<TokenTime>> align(std::vector<Token> prompt, const Attempt& attempt);

private:
    Async<Detection> detect_in(std::shared_ptr<Conditioning> audio);
    RequestSpec request(std::vector<Token> prompt, std::span<const Token> text) const;
    Async<GenerationResult> run(const RequestSpec& spec, std::stop_token stop, const TokenSink& sink);
    /// Sees to it that the window's attention is that of these tokens. No stop interrupts it.
    Async<> attend(const std::vector<Token>& prompt, std::span<const Token> text);
    Focus focus(std::size_t start) const;

    TokenEngine& engine_;
    const WhisperVocabulary& vocabulary_;
    const std::shared_ptr<AudioWindow> window_;
    const std::size_t encoder_frames_, heads_;
    const ClipContext& context_;
    const TokenSink no_sink_;
    /// The tokens whose attention the window holds.
    std::vector<Token> attended_;
};

}  // namespace vinostream
