#pragma once

#include <cstddef>
#include <span>

// Passes over a row of logits, on the widest instruction set. A logit may be minus infinity; a row is not empty.
namespace vinostream::kernels {

float maximum(std::span<const float> values);
/// The first of the largest.
std::size_t argmax(std::span<const float> values);
float log_sum_exp(std::span<const float> values);
/// Writes `exp((value - shift) * scale)` to `out`, which may be `values`, and returns the sum. No value may be above
/// `shift`. Minus infinity gives exactly 0.
float exp_shifted(std::span<const float> values, float shift, float scale, float* out);

}  // namespace vinostream::kernels
