#pragma once

#include <array>

#include "engine/network.hpp"
#include "speech/recognizer.hpp"

namespace vinostream {

/// Who speaks when in a clip, by pyannote's network. That hears a chunk at a time, and tells up to three speakers apart
/// within it, so this can compare only what lies close together.
class Segmentation {
public:
    static constexpr std::size_t kChunkFrames = 1000;
    /// Nobody, each of three speakers, and each pair of them.
    static constexpr std::size_t kClasses = 7;

    /// `network` goes from the samples of a chunk to `[steps, kClasses]` log-probabilities.
    static Async<Segmentation> of(Network& network, const Clip& clip, ClipContext context);

    bool changes_speaker(FrameRange word, FrameRange next) const;
    /// 0 if no chunk holds some of both.
    double probability_of_one_speaker(FrameRange one, FrameRange other) const;
    bool has_overlap(std::size_t frame) const;

private:
    using Shares = std::array<float, 3>;

    struct Chunk {
        std::size_t first;
        Floats classes;

        const float* at(std::size_t frame) const;
        /// How far `range` is from the nearer edge. It is negative if the chunk does not hold it.
        std::ptrdiff_t depth(FrameRange range) const;
        /// Of each speaker, in the part of `range` that it holds. They are 0 if that is none.
        Shares shares(FrameRange range) const;
    };

    const Chunk& best_placed(FrameRange range) const;

    std::vector<Chunk> chunks_;
};

}  // namespace vinostream
