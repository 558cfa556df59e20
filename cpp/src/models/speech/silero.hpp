#pragma once

#include "speech/vad.hpp"

namespace vinostream {

/// Silero VAD, whose weights are compiled into the library. It computes on the caller's thread.
std::unique_ptr<VadModel> make_silero_vad();

}  // namespace vinostream
