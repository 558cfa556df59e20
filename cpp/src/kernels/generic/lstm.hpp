#pragma once

#include "kernels/generic/rows.hpp"

namespace vinostream::kernels {
namespace {

void lstm_cell(const float* gates, size_t size, float* cell, float* hidden) {
    const auto tanh = [](Floats x) { return times_sigmoid(splat(2), x + x) - 1; };
    along(size, [=](auto at) {
        const auto gate = [=](size_t index) { return at.read(gates + index * size); };
        const Floats kept = times_sigmoid(at.read(cell), gate(1)) + times_sigmoid(tanh(gate(2)), gate(0));
        at.write(cell, kept);
        at.write(hidden, times_sigmoid(tanh(kept), gate(3)));
    });
}

}  // namespace
}  // namespace vinostream::kernels
