#include "models/speech/parakeet/weights.hpp"

#include <cmath>

#include "models/config.hpp"

namespace vinostream::parakeet {

Activation activation_of(const Json& field) {
    return field.as<std::string>() == "relu" ? Activation::Relu : read_activation(field, Activation::None);
}

Dense read_dense(const Checkpoint& checkpoint, const std::string& name, const std::vector<std::size_t>& shape) {
    return {checkpoint.tensor(name + ".weight", shape),
            checkpoint.has(name + ".bias") ? checkpoint.vector(name + ".bias", shape[0]) : std::vector<float>()};
}

Tensor rewritten(const Tensor& tensor, std::function<void(std::span<float>)> rewrite) {
    Tensor result = tensor;
    result.type = Tensor::Type::F32;
    result.offset = 0;
    result.source = [tensor, rewrite = std::move(rewrite)](std::size_t first, std::size_t count, float* out) {
        tensor.read_rows(first / tensor.columns, count / tensor.columns, out);
        for (std::size_t i = 0; i < count; i += tensor.columns) rewrite({out + i, tensor.columns});
    };
    return result;
}

Dense scaled(Dense dense, float factor) {
    const auto scale = [factor](std::span<float> row) {
        kernels::active().blend(row.data(), factor, row.data(), 0, row.size(), row.data());
    };
    scale(dense.bias);
    dense.weight = rewritten(dense.weight, scale);
    dense.weight.name += " times " + std::to_string(factor);  // its key in the cache of packed weights
    return dense;
}

FusedLinear free_linear(Backend& backend, const Dense& dense, Activation activation) {
    const kernels::Format format = backend.format(/*sensitive=*/true);
    const std::span<const float> scales = backend.input_scales({dense.weight}, std::nullopt, format);
    return {
        std::nullopt, {backend.packed({dense.weight}, format, scales), dense.bias}, activation, std::nullopt, scales};
}

ChannelFilters::ChannelFilters(const Dense& filters, Activation activation, bool one_input_channel)
    : taps(filters.weight.columns),
      channels(filters.weight.rows),
      weights(taps * channels),
      bias(filters.bias),
      zeros(channels),
      activation(activation),
      one_input_channel(one_input_channel) {
    bias.resize(channels);
    const std::vector<float> values = filters.weight.values();
    for (std::size_t i = 0; i < values.size(); ++i) weights[i % taps * channels + i / taps] = values[i];
}

void ChannelFilters::fold(const Checkpoint& checkpoint, const std::string& norm) {
    constexpr float kEpsilon = 1e-5F;
    const auto read = [&](const char* part) { return checkpoint.vector(norm + part, channels); };
    const std::vector<float> gain = read(".weight"), shift = read(".bias");
    const std::vector<float> mean = read(".running_mean"), variance = read(".running_var");
    for (std::size_t i = 0; i < channels; ++i) {
        const float scale = gain[i] / std::sqrt(variance[i] + kEpsilon);
        for (std::size_t tap = 0; tap < taps; ++tap) weights[tap * channels + i] *= scale;
        bias[i] = (bias[i] - mean[i]) * scale + shift[i];
    }
}

}  // namespace vinostream::parakeet
