#pragma once

// The kernels, written once. Each instruction set's file defines the words below, includes this and exports kTable.
// Everything here has internal linkage and uses no template of the standard library: the linker might otherwise
// hand a copy compiled for AVX-512 to code that runs on any CPU.
//
//   Floats, Ints, kLanes      vectors of 32-bit lanes
//   kTileRows, kTileStrips    the tile of a product that fits the registers
//   fma, sqrt, nearest
//   max, min                  the second argument, if either is NaN
//   load_bytes, load_words    unsigned integers of 8 and 16 bits, widened to lanes
//   store_bytes               four vectors of values from -128 to 127
//   load_halves, store_halves
//   dot_narrow                adds to each lane four products of an unsigned and a signed byte. It may keep the first
//                             two and the last two in separate sums of 16 bits, which wrap around
//   narrow, widen             make such a pair of sums, and add it up

#include "kernels/generic/attention.hpp"
#include "kernels/generic/multiply.hpp"
#include "kernels/generic/pack_activations.hpp"
#include "kernels/generic/pack_weights.hpp"
#include "kernels/generic/rows.hpp"

namespace vinostream::kernels {
namespace {

constexpr Kernels kTable = {
    .name = kName,
    .strip_bytes = strip_bytes,
    .pack_strip = pack_strip,
    .activation_bytes = activation_bytes,
    .pack_activations = pack_activations,
    .pack_softmax = pack_softmax,
    .multiply = multiply,
    .normalize = normalize,
    .finish = finish,
    .rotate = rotate,
    .blend = blend,
    .widen_halves = widen_halves,
    .write_page = write_page,
    .attend_span = attend_span,
    .maximum = maximum,
    .argmax = argmax,
    .exp_shifted = exp_shifted,
};

}  // namespace
}  // namespace vinostream::kernels
