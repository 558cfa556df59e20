#pragma once

#include <string>

namespace vinostream {

/// Throws `std::invalid_argument`, with the devices that are present, unless OpenVINO can run on this one.
void check_device(const std::string& device);

}  // namespace vinostream
