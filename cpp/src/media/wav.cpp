#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <limits>
#include <numeric>
#include <string>

#include "media/downmix.hpp"
#include "vinostream/audio.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

constexpr std::uint32_t kIntegers = 1, kFloats = 3, kExtensible = 0xFFFE;

std::uint32_t little_endian(std::string_view bytes) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) value |= std::uint32_t{static_cast<std::uint8_t>(bytes[i])} << 8 * i;
    return value;
}

class WavSource final : public AudioSource {
public:
    /// Without a `channel`, it gives the mix.
    WavSource(const std::filesystem::path& file, std::optional<std::size_t> channel)
        : file_(file), stream_(file, std::ios::binary), channel_(channel) {
        if (!stream_) throw AudioError(file_, "cannot be opened");
        const std::string riff = take(12);
        if (!riff.starts_with("RIFF") || !riff.ends_with("WAVE")) throw AudioError(file_, "is not a WAV file");
        for (std::string header = take(8); header.size() == 8; header = take(8)) {
            const std::size_t size = little_endian(header.substr(4));
            if (header.starts_with("data") && channels_ > 0) {
                // A recorder that was stopped, or that wrote to a pipe, leaves no true length.
                if (size != 0 && size != std::numeric_limits<std::uint32_t>::max()) remaining_ = size;
                if (std::filesystem::is_regular_file(file_)) {
                    const auto position = static_cast<std::size_t>(stream_.tellg());
                    remaining_ = std::min<std::size_t>(remaining_, std::filesystem::file_size(file_) - position);
                    samples_ = remaining_ / (channels_ * width_);
                }
                downmix_ = Downmix(channels_, kSampleRate);
                return;
            }
            const std::string format = take(header.starts_with("fmt ") ? std::min<std::size_t>(size, 40) : 0);
            if (!format.empty()) parse_format(format);
            stream_.ignore(static_cast<std::streamsize>(size + size % 2 - format.size()));
        }
        throw AudioError(file_, "ends before its samples begin");
    }

    std::size_t read(std::span<float> samples) override {
        const std::size_t stride = channels_ * width_;
        const std::string bytes = take(std::min(std::min(samples.size(), kSampleRate) * stride, remaining_));
        remaining_ -= bytes.size();
        const std::size_t count = bytes.size() / stride;
        std::vector<float> block(count * channels_);
        for (std::size_t i = 0; i < block.size(); ++i) {
            block[i] = decode(std::string_view(bytes).substr(i * width_, width_));
            if (!std::isfinite(block[i])) throw AudioError(file_, "contains NaN or infinity");
        }
        std::vector<float> weights = channel_ ? std::vector<float>(channels_) : downmix_.weights(block);
        if (channel_) weights.at(*channel_) = 1;
        for (std::size_t i = 0; i < count; ++i)
            samples[i] = std::inner_product(weights.begin(), weights.end(), &block[i * channels_], 0.0F);
        return count;
    }

    std::optional<double> known_seconds() const override {
        return samples_ ? std::optional(static_cast<double>(*samples_) / kSampleRate) : std::nullopt;
    }

    std::size_t skip_samples(std::size_t count) override {
        if (!samples_) return AudioSource::skip_samples(count);
        const std::size_t stride = channels_ * width_;
        count = std::min(count, remaining_ / stride);
        stream_.seekg(static_cast<std::streamoff>(count * stride), std::ios::cur);
        remaining_ -= count * stride;
        return count;
    }

    std::vector<std::shared_ptr<AudioSource>> open_channels() override {
        if (channels_ == 1) return {};
        if (!samples_) throw AudioError(file_, "is a pipe, whose channels can only be mixed: save it to a file first");
        std::vector<std::shared_ptr<AudioSource>> sources;
        for (std::size_t i = 0; i < channels_; ++i) sources.push_back(std::make_shared<WavSource>(file_, i));
        return sources;
    }

private:
    std::string take(std::size_t count) {
        std::string bytes(count, '\0');
        stream_.read(bytes.data(), static_cast<std::streamsize>(count));
        bytes.resize(static_cast<std::size_t>(stream_.gcount()));
        return bytes;
    }

    void parse_format(std::string_view format) {
        if (format.size() < 16) throw AudioError(file_, "has a damaged header");
        std::uint32_t encoding = little_endian(format.substr(0, 2));
        if (encoding == kExtensible && format.size() >= 26) encoding = little_endian(format.substr(24, 2));
        channels_ = little_endian(format.substr(2, 2));
        width_ = little_endian(format.substr(14, 2)) / 8;
        floats_ = encoding == kFloats;

        if (channels_ == 0 || channels_ > 64) throw AudioError(file_, "has " + std::to_string(channels_) + " channels");
        if (floats_ ? width_ != 4 : encoding != kIntegers || width_ == 0 || width_ > 4)
            throw AudioError(file_, "holds neither integers of 8 to 32 bits nor 32-bit floats");
        if (const std::uint32_t rate = little_endian(format.substr(4, 4)); rate != kSampleRate)
            throw AudioError(file_, "is sampled at " + std::to_string(rate) + " Hz; convert it to 16000 Hz");
    }

    float decode(std::string_view bytes) const {
        std::uint32_t bits = little_endian(bytes) << (32 - 8 * width_);
        if (floats_) return std::bit_cast<float>(bits);
        if (width_ == 1) bits ^= 0x80000000;  // 8-bit samples alone are unsigned
        return static_cast<float>(static_cast<std::int32_t>(bits)) * 0x1p-31F;
    }

    std::filesystem::path file_;
    std::ifstream stream_;
    std::optional<std::size_t> channel_;
    /// In each channel. Of a pipe it is unknown.
    std::optional<std::size_t> samples_;
    Downmix downmix_{1, kSampleRate};
    std::size_t channels_ = 0;
    std::size_t width_ = 0;
    bool floats_ = false;
    std::size_t remaining_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace

std::shared_ptr<AudioSource> open_wav(const std::filesystem::path& file) {
    return std::make_shared<WavSource>(file, std::nullopt);
}

}  // namespace vinostream
