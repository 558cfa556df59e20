#pragma once

#include <vector>

#include "decoding/stop_check.hpp"

namespace vinostream {

/// The book-keeping of beam search, with the ranking and the stopping rule of `transformers`. With several
/// groups it is Diverse Beam Search (Vijayakumar et al., 2016).
class BeamSearch {
public:
    struct Beam {
        GenerationOutput output;
        StopCheck stop;
        /// The beam of the step before that this one continues.
        std::size_t parent = 0;
        std::size_t group = 0;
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
    /// `taken` has the tokens that earlier groups took in this step, and gains those of this one.
    std::vector<Beam> advance_group(std::size_t group, const std::vector<std::vector<Choice>>& shortlists,
                                    std::vector<Token>& taken);
    bool is_settled(const Beam& best) const;
    float normalised(float score, std::size_t length) const;
    void keep_finished(Beam beam);
    std::size_t agreed_length() const;

    std::size_t groups_;
    /// Of one group.
    std::size_t width_;
    std::size_t returned_;
    std::size_t shortlist_size_;
    double length_penalty_;
    float diversity_penalty_;
    std::string stop_criteria_;
    std::size_t length_ = 0;
    std::size_t taken_ = 0;
    std::vector<Beam> running_;
    /// Best first, and at most `width_` of each group.
    std::vector<Beam> finished_;
};

}  // namespace vinostream
