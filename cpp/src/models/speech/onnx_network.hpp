#pragma once

#include <openvino/core/model.hpp>

#include "engine/network.hpp"

namespace vinostream {

/// Runs a model of static shapes by OpenVINO's stock ops. Networks this small gain little from a second thread, so
/// with several `lanes` each has its share of the `threads` and an input of its own.
std::unique_ptr<NetworkModel> compile_network(const std::shared_ptr<ov::Model>& model, std::size_t threads,
                                              std::size_t lanes);

}  // namespace vinostream
