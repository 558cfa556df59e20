#pragma once

#include "speech/clip.hpp"

namespace vinostream {

/// The frames that a recogniser gets on either side of speech. They hold the faint edges of words.
inline constexpr std::size_t kSpeechMargin = 40;

/// Speech between two pauses.
struct SpeechSegment : FrameRange {
    /// The mean over its frames of speech.
    float probability = 0;
    /// Whether the VAD leaves no doubt. Sneezes, engines and music often pass its threshold, and hardly ever this.
    bool clear = false;

    /// The same without a look at its surroundings, which live audio does not have yet.
    bool is_clear_by_itself() const;
};

/// The second stage. The segments lie within `range`, which by default is the whole clip.
std::vector<SpeechSegment> find_segments(const Clip& clip, FrameRange range);
std::vector<SpeechSegment> find_segments(const Clip& clip);

/// Song and whispers may stay below the VAD's threshold for whole phrases, but well above where most noise stays.
bool may_be_faint_speech(const Clip& clip, FrameRange range, double threshold);
/// So many frames at a time are held to that.
inline constexpr std::size_t kFaintFrames = 100;
/// What a recogniser must hear: the segments, and what may be faint speech.
std::vector<FrameRange> find_candidates(const Clip& clip, double threshold);

/// Of the clear segments alone.
double seconds_of_speech(const Clip& clip, FrameRange range);

/// Divides `range` in its pauses into utterances: parts that are long enough, or stand far enough apart, to be
/// recognised by themselves.
std::vector<FrameRange> find_utterances(const Clip& clip, FrameRange range);

}  // namespace vinostream
