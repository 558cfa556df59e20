#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/speech/parakeet/hotwords.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream::parakeet {

/// How a head's choices move through the frames.
struct Topology {
    /// With the blank.
    std::size_t vocabulary;
    Token blank;
    /// CTC makes one choice a frame, and a repeat says nothing new. A transducer stays on a frame until a blank.
    bool ctc = false;
    /// The steps in time among which a token-and-duration transducer chooses.
    std::vector<std::size_t> durations;
    /// The most tokens at one frame.
    std::size_t max_symbols = 1;

    std::size_t logits() const { return vocabulary + durations.size(); }
};

/// A token, with the encoder's frames in which it was heard.
struct Emission {
    Token token;
    float log_prob;
    std::size_t frame;
    std::size_t frames;
};

/// What a transducer remembers of the text.
struct Predictor {
    std::optional<Token> unread;
    std::vector<float> memory;
};

/// Greedy search through a clip's frames, a step at a time.
///
/// Where a word begins that might be a hotword, the search tries to spell that out, and backtracks if the model finds
/// it much less likely than its own choices. So the text has either a whole hotword that fits the sound, or no trace of
/// one. The model alone decides where there is a token at all.
class GreedySearch {
public:
    /// `biases` are added to the logits of the first so many tokens. `encoded` is `[frames, any width]`, and outlives
    /// the search.
    GreedySearch(Topology topology, Tokenizer tokenizer, Hotwords hotwords, std::vector<float> biases,
                 std::span<const float> encoded, std::size_t frames);

    bool done() const { return place_.frame >= frames_; }
    /// What the next step's logits depend on.
    std::span<const float> frame() const;
    Predictor& predictor() { return place_.predictor; }

    void step(std::span<const float> logits);
    /// Final once the search is done. Until then a hotword that fails takes its tokens back.
    const std::vector<Emission>& emitted() const { return emitted_; }

private:
    struct Place {
        std::size_t frame = 0;
        std::size_t symbols = 0;  ///< at this frame
        Token previous;           ///< the likeliest of the step before
        Predictor predictor;
    };
    struct Trial {
        Place start;
        std::size_t emitted;
        /// The first tokens of this trial, and of those that have failed at the same place.
        std::vector<Token> openings;
        std::string text;
        /// The log-probability that it has lost against the model's own choices.
        float cost = 0;
    };

    Token likeliest_with_biases(std::span<const float> logits, Token best) const;
    /// The token to take where the model would take `best`, or none if the trial has failed.
    std::optional<Token> steer(std::span<const float> logits, Token best);
    std::optional<Token> likeliest_after(const std::string& text, std::span<const float> logits, float least) const;
    bool trial_has_succeeded() const;
    void backtrack();
    void move_on(std::span<const float> logits, bool emits);

    const Topology topology_;
    const Tokenizer tokenizer_;
    const Hotwords hotwords_;
    const std::vector<float> biases_;
    const std::span<const float> encoded_;
    const std::size_t frames_;

    Place place_;
    std::vector<Emission> emitted_;
    std::optional<Trial> trial_;
    std::vector<Token> failed_openings_;
};

}  // namespace vinostream::parakeet
