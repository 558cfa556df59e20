#pragma once

#include "voice/voice.hpp"

namespace vinostream {

/// The system's espeak-ng, for one of its voices, such as "en-us". It is under the GPL, so it is loaded at run time and
/// never linked. Throws an `Error` that says how to install it. Any thread may use the function.
Phonemizer espeak_phonemizer(const std::string& voice);

}  // namespace vinostream
