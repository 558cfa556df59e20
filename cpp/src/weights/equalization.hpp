#pragma once

#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "weights/checkpoint.hpp"

namespace vinostream {

/// Whether a norm makes some input so much larger than the typical one that it would drown its group.
bool has_extreme_gain(std::vector<float> gains);

/// Weight equalisation, as SmoothQuant does it but with no data: the scales by which to divide the columns of these
/// matrices, and to multiply their common input. With one scale to a row, a large column would take the bits of the
/// others, and so would a large input. `gains`, unless empty, are the sizes that a norm gives the inputs.
void equalize_columns(std::size_t threads, const std::vector<Tensor>& tensors, std::vector<float> gains,
                      kernels::Format format, std::span<float> scales);

}  // namespace vinostream
