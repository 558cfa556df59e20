#include "models/speech/parakeet/stream.hpp"

#include <algorithm>

namespace vinostream::parakeet {

void Stream::resume(Utterance& utterance, std::span<const float> samples, std::size_t frame_samples, bool careful) {
    constexpr std::size_t kLookahead = 12, kCarefulLookahead = 40;  // in frames of 80 ms
    const auto same = static_cast<std::size_t>(std::ranges::mismatch(samples, heard_).in1 - samples.begin());
    const std::size_t known = same / frame_samples;
    utterance.kept = known - std::min(known, careful ? kCarefulLookahead : kLookahead);
    utterance.context = context_;
    has_resumed_ = utterance.kept > 0;
    heard_.assign(samples.begin(), samples.end());
}

}  // namespace vinostream::parakeet
