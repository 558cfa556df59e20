#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "media/mel_spectrogram.hpp"
#include "speech/clip.hpp"

namespace vinostream {

/// What alignment keeps of a recording once its samples are gone: 12 bytes for each frame, or 4 MB an hour.
class Sound {
public:
    static constexpr std::size_t kCepstra = 10;

    struct Moment {
        /// Mel cepstra, less their mean over the speech nearby, which takes out the voice and the microphone.
        std::array<std::int8_t, kCepstra> cepstra = {};
        /// The VAD's, in hundredths.
        std::uint8_t probability = 0;
        bool speech = false;
    };

    Sound();

    /// Clips may come in any order.
    void add(const Clip& clip, bool with_cepstra);
    bool has_cepstra() const { return has_cepstra_; }
    std::ptrdiff_t size() const { return std::ssize(moments_); }
    /// What no clip held is silence.
    Moment operator[](std::ptrdiff_t frame) const { return frame >= 0 && frame < size() ? moments_[frame] : Moment(); }

private:
    static constexpr std::size_t kWindow = 400, kBins = 24;

    std::vector<std::array<float, kCepstra>> cepstra_of(const Clip& clip) const;

    const MelSpectrogram<kWindow> spectrogram_;
    std::deque<Moment> moments_;
    bool has_cepstra_ = false;
};

}  // namespace vinostream
