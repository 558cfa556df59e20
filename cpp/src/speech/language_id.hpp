#pragma once

#include "speech/router.hpp"

namespace vinostream {

/// What a model makes of the language of a part of a clip.
struct LanguageEvidence {
    FrameRange frames;
    /// Of clear speech.
    double seconds = 0;
    /// Among the languages that the request allows.
    LanguageScores scores;
};

struct IdentifiedClip {
    /// That of the whole clip. Where its utterances follow, it has no frames, and only gives the language to start
    /// from.
    std::vector<LanguageEvidence> parts;
    /// A model that has encoded the clip, and its encoding, which serves again if that model is to write.
    const Recognizer* model = nullptr;
    std::unique_ptr<EncodedClip> encoded;
};

/// The third stage. With `divide` unset, the clip is taken to be in one language.
Async<IdentifiedClip> identify_languages(ModelRouter& router, const Clip& clip, ClipContext context,
                                         bool divide = true);

/// A part of a clip that is in one language.
struct LanguageRun {
    FrameRange frames;
    /// Its code, or empty if there has been too little speech to tell.
    std::string language;
    float probability = 0;
};

/// Whether the whole clip is in one language, and sounded most like that.
bool confirms(const IdentifiedClip& clip, std::span<const LanguageRun> runs);

/// Follows the language of a recording or a conversation. It holds until speech is clearly in another.
class LanguageTracker {
public:
    /// Takes the clips in their order.
    std::vector<LanguageRun> assign(std::span<const LanguageEvidence> parts);
    /// Empty until one has been told.
    const std::string& language() const { return language_; }

private:
    std::string language_;
    /// Each with the probability that it last had.
    LanguageScores spoken_;
};

}  // namespace vinostream
