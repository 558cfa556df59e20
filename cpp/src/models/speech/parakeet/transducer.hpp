#pragma once

#include <span>
#include <vector>

#include "models/speech/parakeet/search.hpp"
#include "models/speech/parakeet/weights.hpp"
#include "platform/memory.hpp"

namespace vinostream::parakeet {

/// The prediction network, an LSTM over the tokens so far, and the joint network that adds a frame of audio to it.
class Transducer {
public:
    Transducer(const Json& config, Backend& backend, const Topology& topology);

    /// The logits of each search's next step: its tokens, and then its durations. They last until the next call.
    kernels::Strided<const float> score(std::span<GreedySearch* const> searches);

private:
    struct Layer {
        FusedLinear of_input, of_hidden;
    };

    /// A memory is `[the prediction | hidden, cell | hidden, cell | ...]`.
    void predict(std::span<Predictor* const> batch);

    const std::size_t threads_, width_;
    const Activation activation_;
    const Tensor embedding_;
    std::vector<Layer> layers_;
    const FusedLinear projection_, joint_;
    Memory inputs_, hidden_, partial_, gates_, logits_;
};

}  // namespace vinostream::parakeet
