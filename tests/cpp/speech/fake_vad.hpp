#pragma once

#include <algorithm>
#include <cmath>

#include "speech/vad.hpp"

namespace vinostream::testing {

/// The amplitude of a sound that the fake VAD doubts. Anything louder is clear speech to it, and anything fainter none.
inline constexpr float kDoubtful = 0.02F;

class FakeVad final : public VadModel {
public:
    std::vector<float> probabilities(std::span<const float> samples) override {
        std::vector<float> result;
        for (; !samples.empty(); samples = samples.subspan(kChunkSamples)) {
            const float peak = std::ranges::max(samples.first(kChunkSamples));
            // Like a real one, it goes on through the short gaps between words.
            held_ = peak > 2 * kDoubtful ? 3 : std::max(held_ - 1, 0);
            result.push_back(held_ > 0 ? 1 : peak > kDoubtful / 2 ? 0.6F : 0);
        }
        return result;
    }

private:
    int held_ = 0;
};

inline std::unique_ptr<VadModel> make_fake_vad() {
    return std::make_unique<FakeVad>();
}

}  // namespace vinostream::testing
