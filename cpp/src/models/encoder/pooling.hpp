#pragma once

#include <memory>
#include <string>

#include "engine/network.hpp"
#include "models/encoder/encoder.hpp"

namespace vinostream {

/// How the tokens' vectors become one.
enum class Pooling { cls, mean, max, mean_sqrt_len_tokens, weightedmean, lasttoken };

/// By sentence-transformers' name for it.
std::optional<Pooling> pooling_named(const std::string& name);
std::string name_of(Pooling pooling);

/// An encoder with its pooling and its head: a text goes in, and a vector comes out.
class PooledEncoder final : public NetworkModel {
public:
    PooledEncoder(std::unique_ptr<Encoder> encoder, Pooling pooling)
        : encoder_(std::move(encoder)), pooling_(pooling) {}

    /// The input for a text whose first `skipped` tokens are left out of the pooling.
    static Floats input_of(const Encoding& text, std::size_t skipped);
    static std::size_t tokens_in(const Floats& input) { return input.size() / 2; }

    /// A lane is a token.
    std::size_t lanes() const override { return Encoder::kPassTokens; }
    std::vector<Floats> infer(std::span<const Floats* const> inputs) override;
    void rest() override { encoder_->rest(); }

private:
    Floats pool(const float* states, std::size_t skipped, std::size_t tokens) const;

    const std::unique_ptr<Encoder> encoder_;
    const Pooling pooling_;
};

}  // namespace vinostream
