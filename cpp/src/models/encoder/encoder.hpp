#pragma once

#include <span>
#include <vector>

#include "vinostream/model_options.hpp"
#include "vinostream/tokenizer.hpp"
#include "weights/checkpoint.hpp"

namespace vinostream {

/// A linear layer on a pooled vector. It is small, and stays in f32.
class HeadLayer {
public:
    HeadLayer(const Dense& dense, bool has_tanh);

    std::size_t outputs() const { return bias_.size(); }
    std::vector<float> operator()(std::span<const float> x) const;

private:
    /// `[inputs, outputs]`
    std::vector<float> weights_;
    std::vector<float> bias_;
    bool has_tanh_;
};

struct EncoderInfo {
    std::size_t vocabulary = 0;
    std::size_t context = 0;
    std::size_t width = 0;
    Description description;
    /// What follows the pooling in a cross-encoder.
    std::vector<HeadLayer> head;
};

/// A network that gives each token of a text a vector. One thread at a time uses it.
class Encoder {
public:
    /// Unless one text is longer, a pass takes at most so many tokens, whose activations then stay in the cache.
    static constexpr std::size_t kPassTokens = 1024;

    virtual ~Encoder() = default;

    /// `[tokens, width]` of the texts one after the other, until the next call. No text changes another's bits.
    virtual const float* forward(std::span<const Encoding> texts) = 0;
    /// Gives back the memory of the longest texts.
    virtual void rest() {}

    EncoderInfo info;
};

}  // namespace vinostream
