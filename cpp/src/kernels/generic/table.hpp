#pragma once

// The kernels, written once. Each instruction set's file defines the words below, includes this and exports kTable.
// Everything here has internal linkage and uses no template of the standard library: the linker might otherwise
// hand a copy compiled for AVX-512 to code that runs on any CPU.
//
//   Floats, Ints, kLanes      vectors of 32-bit lanes, of which there are kRegisters
//   kTileRows, kTileStrips    the tile of a product that fits the registers, with a float and an integer for each sum
//   fma, sqrt, nearest
//   max, min                  the second argument, if either is NaN
//   load_bytes, load_words    unsigned integers of 8 and 16 bits, widened to lanes
//   store_bytes               four vectors of values from -128 to 127
//   load_halves, store_halves
//   dot                       adds to each lane four products of a weight and a signed byte. The weights are unsigned
//                             unless kSignedWeights. Unless kDotProducts, it keeps the first two products and the last
//                             two in separate sums of 16 bits, which wrap around
//   widen                     adds such a pair of sums up
//   dot_words                 only with kWordProducts: adds to each lane two products of signed 16-bit integers

#include "kernels/generic/attention.hpp"
#include "kernels/generic/conv1d.hpp"
#include "kernels/generic/depthwise.hpp"
#include "kernels/generic/encoder_attention.hpp"
#include "kernels/generic/lstm.hpp"
#include "kernels/generic/multiply.hpp"
#include "kernels/generic/multiply_panels.hpp"
#include "kernels/generic/pack_activations.hpp"
#include "kernels/generic/pack_weights.hpp"
#include "kernels/generic/quantized_conv1d.hpp"
#include "kernels/generic/recurrent.hpp"
#include "kernels/generic/rows.hpp"
#include "kernels/generic/short_attention.hpp"

namespace vinostream::kernels {
namespace {

size_t block_rows(Format format, size_t columns) {
    return scaled_by_row(format) ? panel_block_rows(columns) : grouped_block_rows(format, columns);
}

void project(const Projection& projection, const Block& block) {
    scaled_by_row(projection.weights->format) ? project_panels(projection, block) : project_grouped(projection, block);
}

constexpr Kernels kTable = {
    .name = kName,
    .packing = !kDotProducts    ? "groups"
               : kSignedWeights ? "signed-rows"
                                : "rows",
    .dot_products = kDotProducts,
    .strip_bytes = strip_bytes,
    .pack_strip = pack_strip,
    .activation_bytes = activation_bytes,
    .pack_activations = pack_activations,
    .pack_softmax = pack_softmax,
    .multiply = multiply,
    .block_rows = block_rows,
    .project = project,
    .unpack_strips = kDotProducts ? unpack_strips : nullptr,
    .encoder_attention = kDotProducts ? EncoderAttention{encoder_head_bytes, pack_encoder_head, attend_encoder_head}
                                      : EncoderAttention{},
    .attend_short = attend_short,
    .normalize = normalize,
    .finish = finish,
    .depthwise = depthwise,
    .lstm_cell = lstm_cell,
    .rotate = rotate,
    .blend = blend,
    .transpose_strip = transpose_strip,
    .widen_halves = widen_all<load_halves>,
    .widen_bfloats = widen_all<load_bfloats>,
    .all_finite = all_finite,
    .write_page = write_page,
    .pack_queries = pack_queries,
    .attend_span = attend_span,
    .maximum = maximum,
    .argmax = argmax,
    .exp_shifted = exp_shifted,
    .filter_panel = kFilterPanel,
    .conv1d = conv1d,
    .quantized_conv1d = {kQuantizedPanel, quantized_panel_bytes, pack_quantized_panel, quantized_staged_bytes,
                         stage_quantized, multiply_quantized},
    .column_moments = column_moments,
    .gated_tanh = gated_tanh,
    .convolve_causally = convolve_causally,
    .apply_delta_rule = apply_delta_rule,
    .gate_by_sigmoid = gate_by_sigmoid,
    .soft_cap = soft_cap,
};

}  // namespace
}  // namespace vinostream::kernels
