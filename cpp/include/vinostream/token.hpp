#pragma once

#include <cstdint>

namespace vinostream {

using Token = std::int64_t;

}  // namespace vinostream
