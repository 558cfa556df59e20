#pragma once

#include "media/clip.hpp"

namespace vinostream {

/// How many of the frames have the pitch of a voice, up to `enough`. A cough, a click and a breath have none, and a
/// beep's is too high. The rest of the clip serves as the background, so that a hum in it does not count.
std::size_t count_pitched(const Clip& clip, FrameRange range, std::size_t enough);

/// Whether the last 150 ms of `sound` hold a vowel.
bool ends_in_vowel(const Clip& clip, FrameRange sound);

}  // namespace vinostream
