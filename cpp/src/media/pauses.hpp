#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "media/clip.hpp"

// Where a recording has speech and where it pauses, judged from the signal alone. Every measure is relative, so the
// recording's level does not matter.
namespace vinostream {

/// How many frames before the new ones `mark_activity` looks at.
inline constexpr std::size_t kBackgroundFrames = 310;

/// Decides `active` for the frames from `first_new` on, and revises those just before them.
void mark_activity(std::span<Frame> frames, std::size_t first_new);

/// The runs of active frames, joined where fewer than `gap` frames lie between them.
std::vector<FrameRange> active_runs(std::span<const Frame> frames, std::size_t gap);

/// Whether enough is active to hold a syllable.
bool may_hold_speech(std::span<const Frame> frames);

/// For each frame, whether a voice sounds in it. Unlike `active`, this leaves out breaths and echoes.
std::vector<bool> voiced_frames(std::span<const Frame> frames);
std::size_t count_voiced(std::span<const Frame> frames);

/// The stretches of voice between pauses.
std::vector<FrameRange> find_phrases(std::span<const Frame> frames);

/// The middle of the best pause within `range`, which is not empty. A later one wins if it is about as quiet.
std::size_t best_pause(std::span<const Frame> frames, FrameRange range);

}  // namespace vinostream
