#include <gtest/gtest.h>

#include <numeric>

#include "models/speech/parakeet/stream.hpp"

namespace vinostream::parakeet {
namespace {

TEST(ParakeetStream, KeepsOnlyFramesWhoseAudioIsTheSameAndWellPast) {
    constexpr std::size_t kFrame = 10;
    std::vector<float> audio(100 * kFrame);
    std::iota(audio.begin(), audio.end(), 0.0F);
    Stream stream;
    const auto kept = [&](std::size_t frames, bool careful = false) {
        Utterance utterance{.frames = frames};
        stream.resume(utterance, std::span(audio).first(frames * kFrame), kFrame, careful);
        return utterance.kept;
    };
    EXPECT_EQ(kept(50), 0);
    EXPECT_EQ(kept(60), 38);
    EXPECT_EQ(kept(70, /*careful=*/true), 20);
    audio[30 * kFrame] = -1;
    EXPECT_EQ(kept(80), 18);
    stream.restart();
    EXPECT_EQ(kept(90), 0);
    EXPECT_FALSE(stream.has_resumed());
}

}  // namespace
}  // namespace vinostream::parakeet
