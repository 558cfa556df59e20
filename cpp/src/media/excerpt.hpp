#pragma once

#include <memory>
#include <optional>

#include "vinostream/audio.hpp"

namespace vinostream {

/// The part of `source` between two times, in seconds. Reading it throws `std::invalid_argument` if there is none.
std::shared_ptr<AudioSource> excerpt(std::shared_ptr<AudioSource> source, double start, std::optional<double> end);

}  // namespace vinostream
