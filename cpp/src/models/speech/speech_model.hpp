#pragma once

#include <memory>
#include <span>
#include <vector>

#include "decoding/model.hpp"

namespace vinostream {

/// Up to 30 s of audio, as the decoder's conditioning. Requests may share it, one after the other or as beams.
class AudioWindow : public Conditioning {
public:
    /// Cross-attention scores (before the softmax) of the alignment heads, `[heads, frames / 2 or more]`, from the last
    /// time that the token at `position` was computed. Read them only while no request uses the window.
    virtual std::span<const float> alignment_scores(std::size_t position) const = 0;
    /// The same encoding, of which the decoder does not hear the encoder's frames that are `hidden`. This window must
    /// have been encoded. What it gives keeps no scores.
    virtual std::shared_ptr<Conditioning> masked(const std::vector<bool>& hidden) const = 0;
};

/// An encoder-decoder model of speech. Every chunk's conditioning is a window that this model made.
class SpeechModel : public Model {
public:
    /// Log-mel frames of 10 ms in a full window. The encoder halves their number.
    static constexpr std::size_t kWindowFrames = 3000;

    virtual std::size_t mel_bins() const = 0;
    virtual std::size_t alignment_heads() const = 0;
    /// To how many frames audio of `frames` is to be padded with silence. Any even number from there up to
    /// `kWindowFrames` works too.
    virtual std::size_t padded_frames(std::size_t frames) const = 0;
    /// Takes log-mel features, `[padded frames, mel_bins]`. It does no work, and any thread may call it.
    virtual std::shared_ptr<AudioWindow> make_window(std::vector<float> features) const = 0;
};

}  // namespace vinostream
