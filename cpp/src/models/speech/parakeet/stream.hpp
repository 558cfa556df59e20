#pragma once

#include "models/speech/parakeet/conformer.hpp"

namespace vinostream::parakeet {

/// Follows audio that grows at its end, and lets the encoder keep the frames that have seen enough of what comes after
/// them. Their keys stay from the clip's very start. The model was not trained for this, and now and then falls silent
/// until the stream is restarted.
class Stream {
public:
    /// `utterance` is of these samples, and one of its frames of so many. A `careful` pass goes further back.
    void resume(Utterance& utterance, std::span<const float> samples, std::size_t frame_samples, bool careful);
    /// Whether the last pass kept anything.
    bool has_resumed() const { return has_resumed_; }
    /// The next pass keeps nothing.
    void restart() { heard_.clear(); }

private:
    std::shared_ptr<LeftContext> context_ = std::make_shared<LeftContext>();
    std::vector<float> heard_;
    bool has_resumed_ = false;
};

}  // namespace vinostream::parakeet
