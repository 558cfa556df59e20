#include "speech/segmentation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace vinostream {

Async<Segmentation> Segmentation::of(Network& network, const Clip& clip, ClipContext context) {
    // Chunks overlap by a third or more, so that one has heard both sides of any change of speaker.
    constexpr std::size_t kLongestHop = 670;
    const std::size_t spare = clip.size() - std::min(clip.size(), kChunkFrames);
    const std::size_t hops = (spare + kLongestHop - 1) / kLongestHop;
    Segmentation result;
    std::vector<Floats> inputs;
    for (std::size_t i = 0; i <= hops; ++i) {
        const std::size_t first = spare * i / std::max<std::size_t>(hops, 1);
        result.chunks_.push_back({first, {}});
        inputs.push_back(clip.slice({first, std::min(first + kChunkFrames, clip.size())}).samples);
        inputs.back().resize(kChunkFrames * kFrameSamples);
    }
    Async<std::vector<Floats>> running = network.run(std::move(inputs), context.priority, context.stop);
    const std::vector<Floats> outputs = co_await running;
    for (std::size_t i = 0; i <= hops; ++i)
        for (const float log_prob : outputs[i]) result.chunks_[i].classes.push_back(std::exp(log_prob));
    co_return result;
}

bool Segmentation::changes_speaker(FrameRange word, FrameRange next) const {
    const FrameRange both{word.begin, next.end};
    const Chunk& chunk = best_placed(both);
    const auto speaker = [](const Shares& shares) { return std::ranges::max_element(shares) - shares.begin(); };
    return chunk.depth(both) >= 0 && speaker(chunk.shares(word)) != speaker(chunk.shares(next));
}

double Segmentation::probability_of_one_speaker(FrameRange one, FrameRange other) const {
    double sum = 0, count = 0;
    for (const Chunk& chunk : chunks_) {
        const Shares a = chunk.shares(one), b = chunk.shares(other);
        sum += std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
        count += std::reduce(a.begin(), a.end()) * std::reduce(b.begin(), b.end());
    }
    return sum / std::max(count, 1.0);
}

bool Segmentation::has_overlap(std::size_t frame) const {
    const float* p = best_placed({frame, frame + 1}).at(frame);
    return p[4] + p[5] + p[6] > 0.5F;
}

const Segmentation::Chunk& Segmentation::best_placed(FrameRange range) const {
    return *std::ranges::max_element(chunks_, {}, [&](const Chunk& chunk) { return chunk.depth(range); });
}

const float* Segmentation::Chunk::at(std::size_t frame) const {
    return &classes[(frame - first) * (classes.size() / kClasses) / kChunkFrames * kClasses];
}

std::ptrdiff_t Segmentation::Chunk::depth(FrameRange range) const {
    return std::min(static_cast<std::ptrdiff_t>(range.begin - first),
                    static_cast<std::ptrdiff_t>(first + kChunkFrames - range.end));
}

Segmentation::Shares Segmentation::Chunk::shares(FrameRange range) const {
    Shares sums{};
    for (std::size_t frame = std::max(range.begin, first); frame < std::min(range.end, first + kChunkFrames); ++frame) {
        const float* p = at(frame);
        sums = {sums[0] + p[1] + p[4] + p[5], sums[1] + p[2] + p[4] + p[6], sums[2] + p[3] + p[5] + p[6]};
    }
    const float total = sums[0] + sums[1] + sums[2];
    for (float& sum : sums) sum /= std::max(total, 1e-9F);
    return sums;
}

}  // namespace vinostream
