#pragma once

#include <vector>

#include "decoding/stop_check.hpp"

namespace vinostream {

/// The book-keeping of beam search, with the ranking and the stopping rule of `transformers`.
class BeamSearch {
public:
    struct Beam {
        GenerationOutput output;
        StopCheck stop;
        /// The beam of the step before that this one continues.
        std::size_t parent = 0;
    };

    BeamSearch(const GenerationConfig& config, const StopCheck& stop);

    /// How many choices each beam must offer, for enough to be left that do not end.
    std::size_t shortlist_size() const { return shortlist_size_; }
    /// Takes one shortlist for each running beam.
    void advance(const std::vector<std::vector<Choice>>& shortlists);
    /// Empty once the search is over.
    const std::vector<Beam>& running() const { return running_; }

    /// What has become certain since the last call, for each returned sequence that has any: the tokens on which all
    /// beams agree, and at the end the rest.
    std::vector<GenerationOutput> take_news();

private:
    float normalised(float score) const;
    void keep_finished(GenerationOutput output);
    std::size_t agreed_length() const;

    std::size_t width_;
    std::size_t returned_;
    std::size_t shortlist_size_;
    double length_penalty_;
    std::size_t length_ = 0;
    std::size_t taken_ = 0;
    std::vector<Beam> running_;
    /// Best first.
    std::vector<GenerationOutput> finished_;
};

}  // namespace vinostream
