#include "kernels/logits.hpp"

#include <algorithm>
#include <cmath>

namespace vinostream::kernels {

float maximum(std::span<const float> values) {
    return values[argmax(values)];
}

std::size_t argmax(std::span<const float> values) {
    return std::max_element(values.begin(), values.end()) - values.begin();
}

float log_sum_exp(std::span<const float> values) {
    const float top = maximum(values);
    double sum = 0;
    for (const float value : values) sum += std::exp(value - top);
    return top + static_cast<float>(std::log(sum));
}

float exp_shifted(std::span<const float> values, float shift, float scale, float* out) {
    double sum = 0;
    for (const float value : values) sum += *out++ = std::exp((value - shift) * scale);
    return static_cast<float>(sum);
}

}  // namespace vinostream::kernels
