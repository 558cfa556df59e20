#pragma once

#include "media/clip.hpp"

namespace vinostream {

/// Whether the last 150 ms of `sound` hold a vowel. A cough, a click and a breath have no pitch, and a beep's is too
/// high. The rest of the clip serves as the background, so that a hum in it does not count.
bool ends_in_vowel(const Clip& clip, FrameRange sound);

}  // namespace vinostream
