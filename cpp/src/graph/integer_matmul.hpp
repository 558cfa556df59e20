#pragma once

#include <string>

#include "kernels/kernels.hpp"

// Large products through OpenVINO's integer MatMul, which brings AMX and later instructions without a kernel of ours.
// Integer sums are exact, so it gives the same bits as `Kernels::project`, and either may be used at any time.
namespace vinostream {

/// What VINOSTREAM_MATMUL says: `own`, `openvino`, or `faster` for the winner of a trial, which is the default with
/// AMX.
std::string matmul_choice();
/// Whether OpenVINO takes blocks of so many rows. The first large one holds the trial.
bool openvino_multiplies(kernels::Format format, std::size_t rows);

/// On the calling thread alone. The kernels must have `dot_products`.
void project_with_openvino(const kernels::Projection& projection, const kernels::Block& whole);

}  // namespace vinostream
