#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "speech/alignment.hpp"

// When each token was spoken, from the decoder's cross-attention.
namespace vinostream {

/// The encoder halves the frame rate.
inline constexpr std::size_t kFramesPerEncoderFrame = 2;

/// One token's attention over the first `frames` encoder frames: the mean over the heads of `scores`, which is
/// `[heads, padded frames]` before the softmax.
std::vector<float> mean_attention(std::span<const float> scores, std::size_t heads, std::size_t frames);

/// Shares the frames out among the tokens, in order, so that they get as much of their attention as they can:
/// dynamic time warping. `attention` has one row for each token, all of one length.
std::vector<TokenTime> align(const std::vector<std::vector<float>>& attention);

}  // namespace vinostream
