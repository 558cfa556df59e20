#pragma once

#include "kernels/kernels.hpp"

// Large products through OpenVINO's integer MatMul, which brings AMX and later instructions without a kernel of ours.
// Integer sums are exact, so it gives the same bits as `Kernels::project`, and either may be used at any time.
namespace vinostream {

/// Whether OpenVINO should take blocks of so many rows. On a CPU with AMX it does if it wins a trial, held once.
/// VINOSTREAM_MATMUL, set to `openvino` or `own`, decides instead.
bool openvino_multiplies(kernels::Format format, std::size_t rows);

/// On the calling thread alone. The kernels must have `dot_products`.
void project_with_openvino(const kernels::Projection& projection, const kernels::Block& whole);

}  // namespace vinostream
