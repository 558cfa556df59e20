#pragma once

#include "media/fbank.hpp"
#include "speech/segmentation.hpp"
#include "speech/speaker_tracker.hpp"
#include "speech/vad.hpp"

namespace vinostream {

struct SpeakerNetworks {
    static constexpr std::size_t kPieceFrames = 200;

    SpeakerNetworks(std::unique_ptr<NetworkModel> segmenter, std::unique_ptr<NetworkModel> embedder, Fbank features)
        : segmentation(std::move(segmenter)), embedding(std::move(embedder)), fbank(std::move(features)) {}

    Network segmentation;
    /// From the filter banks of a piece, less their mean, to a vector that stands for the voice.
    Network embedding;
    const Fbank fbank;
};

/// Of the speech in each range.
Async<std::vector<Voiceprint>> voiceprints_of(SpeakerNetworks& networks, const Clip& clip,
                                              std::vector<FrameRange> ranges, ClipContext context);

/// Divides a window's words into runs, at the ends of sentences and wherever the segmentation hears another speaker.
/// It notes each word's run, and adds an omission where two people speak at once.
Async<std::vector<SpeakerRun>> find_runs(SpeakerNetworks& networks, const Clip& clip, Hypothesis& hypothesis,
                                         ClipContext context);

/// A tracker that knows the config's speakers. Throws `std::invalid_argument` if one has too little speech.
Async<SpeakerTracker> make_tracker(SpeakerNetworks& networks, VadFactory make_vad, ClipContext context);

}  // namespace vinostream
