#include "models/encoder/pooling.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/kernels.hpp"

namespace vinostream {
namespace {

constexpr std::array<std::string_view, 6> kPoolingNames = {"cls",          "mean",     "max", "mean_sqrt_len_tokens",
                                                           "weightedmean", "lasttoken"};

}  // namespace

std::optional<Pooling> pooling_named(const std::string& name) {
    const auto* found = std::ranges::find(kPoolingNames, name);
    if (found == kPoolingNames.end()) return std::nullopt;
    return static_cast<Pooling>(found - kPoolingNames.begin());
}

std::string name_of(Pooling pooling) {
    return std::string(kPoolingNames.at(static_cast<std::size_t>(pooling)));
}

HeadLayer::HeadLayer(const Dense& dense, bool has_tanh)
    : weights_(dense.weight.rows * dense.weight.columns), bias_(dense.bias), has_tanh_(has_tanh) {
    const std::size_t outputs = dense.weight.rows, inputs = dense.weight.columns;
    const std::vector<float> stored = dense.weight.values();
    for (std::size_t i = 0; i < stored.size(); ++i) weights_[i % inputs * outputs + i / inputs] = stored[i];
    bias_.resize(outputs);
}

std::vector<float> HeadLayer::operator()(std::span<const float> x) const {
    std::vector<float> y = bias_;
    for (std::size_t i = 0; i < x.size(); ++i)
        kernels::active().blend(&weights_[i * y.size()], x[i], y.data(), 1, y.size(), y.data());
    if (has_tanh_)
        for (float& value : y) value = std::tanh(value);
    return y;
}

// `[tokens | types | skipped]`. A float holds any id exactly.
Floats PooledEncoder::input_of(const Encoding& text, std::size_t skipped) {
    Floats input(text.tokens.begin(), text.tokens.end());
    input.insert(input.end(), text.types.begin(), text.types.end());
    input.push_back(static_cast<float>(skipped));
    return input;
}

std::vector<Floats> PooledEncoder::infer(std::span<const Floats* const> inputs) {
    std::vector<Floats> outputs;
    while (outputs.size() < inputs.size()) {
        std::vector<Encoding> pass;
        for (std::size_t total = 0; const Floats* input : inputs.subspan(outputs.size())) {
            const std::size_t tokens = tokens_in(*input);
            if ((total += tokens) > Encoder::kPassTokens && !pass.empty()) break;
            const float* types = input->data() + tokens;
            pass.push_back({{input->data(), types}, {types, types + tokens}});
        }
        for (const float* states = encoder_->forward(pass); const Encoding& text : pass) {
            Floats pooled = pool(states, static_cast<std::size_t>(inputs[outputs.size()]->back()), text.tokens.size());
            for (const HeadLayer& layer : encoder_->info.head) pooled = layer(pooled);
            outputs.push_back(std::move(pooled));
            states += text.tokens.size() * encoder_->info.width;
        }
    }
    return outputs;
}

Floats PooledEncoder::pool(const float* states, std::size_t skipped, std::size_t tokens) const {
    const std::size_t width = encoder_->info.width;
    const std::size_t first = pooling_ == Pooling::lasttoken ? tokens - 1 : std::min(skipped, tokens - 1);
    const std::size_t end = pooling_ == Pooling::cls ? first + 1 : tokens;
    Floats pooled(width, pooling_ == Pooling::max ? -INFINITY : 0);
    float total = 0;
    for (std::size_t token = first; token < end; ++token) {
        const float* row = states + token * width;
        const float weight = pooling_ == Pooling::weightedmean ? static_cast<float>(token + 1) : 1;
        if (pooling_ == Pooling::max)
            std::transform(row, row + width, pooled.begin(), pooled.begin(),
                           [](float a, float b) { return std::max(a, b); });
        else
            kernels::active().blend(row, weight, pooled.data(), 1, width, pooled.data());
        total += weight;
    }
    if (pooling_ != Pooling::max)
        for (float& value : pooled) value /= pooling_ == Pooling::mean_sqrt_len_tokens ? std::sqrt(total) : total;
    return pooled;
}

}  // namespace vinostream
