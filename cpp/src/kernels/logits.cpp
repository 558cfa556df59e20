#include "kernels/logits.hpp"

#include <cmath>

#include "kernels/kernels.hpp"

namespace vinostream::kernels {

float maximum(std::span<const float> values) {
    return active().maximum(values.data(), values.size());
}

std::size_t argmax(std::span<const float> values) {
    return active().argmax(values.data(), values.size());
}

float log_sum_exp(std::span<const float> values) {
    const float top = maximum(values);
    return top + std::log(exp_shifted(values, top, 1, nullptr));
}

float exp_shifted(std::span<const float> values, float shift, float scale, float* out) {
    return active().exp_shifted(values.data(), values.size(), shift, scale, out);
}

}  // namespace vinostream::kernels
