#include "models/speech/whisper/alignment.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/logits.hpp"

namespace vinostream {

std::vector<float> mean_attention(std::span<const float> scores, std::size_t heads, std::size_t frames) {
    std::vector<float> mean(frames), weights(frames);
    for (std::size_t head = 0; head < heads; ++head) {
        const std::span<const float> row = scores.subspan(head * (scores.size() / heads), frames);
        const float sum = kernels::exp_shifted(row, kernels::maximum(row), 1, weights.data());
        const float share = 1 / (sum * static_cast<float>(heads));
        for (std::size_t frame = 0; frame < frames; ++frame) mean[frame] += weights[frame] * share;
    }
    return mean;
}

std::vector<TokenTime> align(const std::vector<std::vector<float>>& attention) {
    const std::size_t tokens = attention.size(), frames = attention.front().size();

    // Many tokens park attention on a few frames of silence. Scaling each frame by its total over the tokens takes
    // the weight off those, and the constant keeps frames that nobody listens to from counting.
    std::vector<float> scale(frames, 0.02F);
    for (const std::vector<float>& row : attention)
        for (std::size_t frame = 0; frame < frames; ++frame) scale[frame] += row[frame];
    for (float& value : scale) value = 1 / value;

    // `best[f]` is the most that the tokens so far can gain from the first `f` frames. A token may get no frame.
    std::vector<float> best(frames + 1, -std::numeric_limits<float>::infinity());
    best[0] = 0;
    std::vector<char> takes(tokens * frames);
    for (std::size_t token = 0; token < tokens; ++token) {
        for (std::size_t frame = 0; frame < frames; ++frame) {
            const float taking = best[frame] + attention[token][frame] * scale[frame];
            takes[token * frames + frame] = token == 0 || taking > best[frame + 1];
            best[frame + 1] = std::max(best[frame + 1], taking);
        }
    }

    std::vector<TokenTime> times(tokens);
    for (std::size_t token = tokens, end = frames; token-- > 0;) {
        std::size_t begin = end, peak = std::max<std::size_t>(end, 1) - 1;
        const std::vector<float>& row = attention[token];
        while (begin > 0 && takes[token * frames + begin - 1]) {
            --begin;
            if (row[begin] * row[begin] * scale[begin] > row[peak] * row[peak] * scale[peak]) peak = begin;
        }
        times[token] = {{begin * kFramesPerEncoderFrame, end * kFramesPerEncoderFrame}, peak * kFramesPerEncoderFrame};
        end = begin;
    }
    return times;
}

}  // namespace vinostream
