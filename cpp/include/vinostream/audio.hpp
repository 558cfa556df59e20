#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace vinostream {

/// All audio is mono at this rate, with samples between -1 and 1.
inline constexpr std::size_t kSampleRate = 16000;

/// Audio that a pipeline pulls as it needs it, so that a recording of any length takes little memory.
class AudioSource {
public:
    virtual ~AudioSource() = default;

    /// Fills the start of `samples` and returns how many it wrote, or 0 at the end. It may block. Calls come one at
    /// a time, on threads of the pipeline. An exception fails the request and reaches its caller.
    virtual std::size_t read(std::span<float> samples) = 0;
    /// Says that the request has ended, so that a `read` that blocks can give up. Any thread may
    /// call it. It must be quick, and not use the request.
    virtual void cancel() {}

    /// Its length, if that is known without reading. It must be quick. Short recordings go before long ones.
    virtual std::optional<double> known_seconds() const { return std::nullopt; }
    /// Like `read`, but it drops up to `count` samples. A source that can seek overrides it.
    virtual std::size_t skip_samples(std::size_t count);
    /// A source for each channel of which `read` gives the mix, or none if it is mono. Each is read at its own pace.
    /// It is called in place of any `read`, and may block as that does.
    virtual std::vector<std::shared_ptr<AudioSource>> open_channels() { return {}; }
};

/// A source over samples in memory. Throws `std::invalid_argument` if one is NaN or infinite.
std::shared_ptr<AudioSource> make_audio_source(std::vector<float> samples);

/// Opens a 16 kHz WAV file of integers (8 to 32 bits) or floats. Its mix turns over a channel that would cancel
/// another. Throws `AudioError`.
std::shared_ptr<AudioSource> open_wav(const std::filesystem::path& file);

}  // namespace vinostream
