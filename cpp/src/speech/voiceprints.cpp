#include "speech/voiceprints.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "platform/blocking_call.hpp"
#include "speech/sentences.hpp"

namespace vinostream {
namespace {

// In frames.
constexpr std::size_t kPieceFrames = SpeakerNetworks::kPieceFrames;
/// Less sound tells nothing of a voice, and a shorter overlap hides no word.
constexpr std::size_t kLeastVoiced = 20, kLeastOverlap = 70;

/// What a second of a neighbour that the segmentation takes for the same speaker counts, against one of the run itself.
/// So it decides for a short run, and hardly moves a long one.
constexpr double kNeighbourWeight = 0.08, kMostNeighbourSeconds = 3;
constexpr double kLeastKnownSeconds = 1;

void note_overlaps(const Segmentation& segmentation, const Clip& clip, std::vector<Omission>& omissions) {
    for (std::size_t frame = 0, length = 0; frame <= clip.size(); ++frame) {
        if (frame < clip.size() && segmentation.has_overlap(frame)) {
            ++length;
        } else if (const std::size_t ended = std::exchange(length, 0); ended >= kLeastOverlap) {
            omissions.push_back({clip.start_of(frame - ended), clip.end_of(frame - 1),
                                 "two people speak at once, and the words of one are left out"});
        }
    }
    std::ranges::stable_sort(omissions, {}, &Omission::start);
}

std::vector<FrameRange> divide_into_runs(std::span<TimedWord> words, const Clip& clip,
                                         const Segmentation& segmentation) {
    const auto frames_of = [&](const TimedWord& word) {
        const std::size_t begin = std::min(clip.frame_at(word.start), clip.size() - 1);
        return FrameRange{begin, std::max(clip.frame_at(word.end), begin + 1)};
    };
    std::vector<FrameRange> ranges;
    std::size_t at = 0;
    for (const std::size_t length : sentence_lengths(words)) {
        for (const std::size_t first = at; at < first + length; ++at) {
            const FrameRange frames = frames_of(words[at]);
            if (at == first || segmentation.changes_speaker(frames_of(words[at - 1]), frames)) ranges.push_back(frames);
            ranges.back().end = std::max(ranges.back().end, frames.end);
            words[at].run = ranges.size() - 1;
        }
    }
    return ranges;
}

std::vector<std::size_t> voiced_frames(const Clip& clip, FrameRange range) {
    std::vector<std::size_t> all(range.size()), voiced;
    std::iota(all.begin(), all.end(), range.begin);
    std::ranges::copy_if(all, std::back_inserter(voiced), [&](std::size_t i) { return clip.frames[i].speech; });
    return voiced.size() >= kLeastVoiced ? voiced : all;
}

/// A network of one static shape is several times as fast, so features that are too few are repeated.
Floats make_piece(const Floats& features) {
    Floats piece(kPieceFrames * Fbank::kBins);
    std::array<float, Fbank::kBins> means{};
    for (std::size_t i = 0; i < piece.size(); ++i) means[i % Fbank::kBins] += piece[i] = features[i % features.size()];
    for (std::size_t i = 0; i < piece.size(); ++i) piece[i] -= means[i % Fbank::kBins] / kPieceFrames;
    return piece;
}

}  // namespace

Async<std::vector<Voiceprint>> voiceprints_of(SpeakerNetworks& networks, const Clip& clip,
                                              std::vector<FrameRange> ranges, ClipContext context) {
    std::vector<Floats> pieces;
    std::vector<std::pair<std::size_t, double>> owners;  // with the seconds that the piece stands for
    for (std::size_t range = 0; range < ranges.size(); ++range) {
        const std::vector<std::size_t> frames = voiced_frames(clip, ranges[range]);
        if (frames.size() < kLeastVoiced) continue;
        const std::size_t count = std::max<std::size_t>((frames.size() + kPieceFrames / 2) / kPieceFrames, 1);
        for (std::size_t i = 0, size = frames.size() / count; i < count; ++i) {
            const auto own = std::span(frames).subspan(i * size, std::min(size, kPieceFrames));
            pieces.push_back(make_piece(networks.fbank(clip.samples, own)));
            owners.emplace_back(range, static_cast<double>(size) / kFramesPerSecond);
        }
    }
    Async<std::vector<Floats>> running = networks.embedding.run(std::move(pieces), context.priority, context.stop);
    const std::vector<Floats> embeddings = co_await running;
    std::vector<Voiceprint> prints(ranges.size());
    for (std::size_t i = 0; i < owners.size(); ++i) prints[owners[i].first].add({embeddings[i], owners[i].second});
    co_return prints;
}

Async<std::vector<SpeakerRun>> find_runs(SpeakerNetworks& networks, const Clip& clip, Hypothesis& hypothesis,
                                         ClipContext context) {
    std::vector<TimedWord>& words = hypothesis.words;
    if (words.empty() || clip.size() == 0) co_return std::vector<SpeakerRun>();
    const Segmentation segmentation = co_await Segmentation::of(networks.segmentation, clip, context);
    note_overlaps(segmentation, clip, hypothesis.omissions);

    const std::vector<FrameRange> ranges = divide_into_runs(words, clip, segmentation);
    const std::vector<Voiceprint> prints = co_await voiceprints_of(networks, clip, ranges, context);
    std::vector<SpeakerRun> runs;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        SpeakerRun& run = runs.emplace_back(SpeakerRun{prints[i], prints[i]});
        for (std::size_t j = 0; j < ranges.size(); ++j) {
            const double seconds = std::min(prints[j].seconds(), kMostNeighbourSeconds);
            const double weight = kNeighbourWeight * segmentation.probability_of_one_speaker(ranges[i], ranges[j]);
            if (j != i) run.in_context.add(prints[j].as_long_as(weight * seconds));
        }
    }
    co_return runs;
}

Async<SpeakerTracker> make_tracker(SpeakerNetworks& networks, VadFactory make_vad, ClipContext context) {
    std::map<std::string, Voiceprint> known;
    for (const auto& [name, samples] : context.config.known_speakers) {
        std::function<Clip()> work = [make_vad, samples = samples] {
            Clip clip;
            Vad vad(make_vad(), {});
            vad.append(samples, clip);
            vad.flush(clip);
            return clip;
        };
        BlockingCall<Clip> framing(std::move(work));
        co_await framing.wait(context.stop);
        const Clip clip = framing.take();
        if (static_cast<double>(std::ranges::count_if(clip.frames, &Frame::speech)) <
            kLeastKnownSeconds * kFramesPerSecond)
            throw std::invalid_argument("known_speakers: the audio of \"" + name + "\" has under a second of speech");
        const std::vector<FrameRange> whole{{0, clip.size()}};
        const std::vector<Voiceprint> prints = co_await voiceprints_of(networks, clip, whole, context);
        known[name] = prints.front();
    }
    co_return SpeakerTracker(context.config.num_speakers.value_or(SpeakerCount()), std::move(known));
}

}  // namespace vinostream
