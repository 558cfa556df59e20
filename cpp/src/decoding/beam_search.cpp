#include "decoding/beam_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace vinostream {
namespace {

template <class T>
std::vector<T> between(const std::vector<T>& values, std::size_t first, std::size_t end) {
    if (values.empty()) return {};
    return {values.data() + first, values.data() + end};
}

GenerationOutput part_of(const GenerationOutput& whole, std::size_t index, std::size_t first, std::size_t end) {
    return {.index = index,
            .tokens = between(whole.tokens, first, end),
            .log_probs = between(whole.log_probs, first, end),
            .top_log_probs = between(whole.top_log_probs, first, end),
            .score = whole.score,
            .finish_reason = whole.finish_reason};
}

}  // namespace

BeamSearch::BeamSearch(const GenerationConfig& config, const StopCheck& stop)
    : width_(config.num_beams),
      returned_(config.num_return_sequences),
      shortlist_size_(std::max<std::size_t>(2, 1 + stop.end_token_count()) * width_),
      length_penalty_(config.length_penalty),
      running_{{{}, stop}} {}

void BeamSearch::advance(const std::vector<std::vector<Choice>>& shortlists) {
    struct Candidate {
        float score;
        std::size_t parent;
        const Choice* choice;
    };
    std::vector<Candidate> candidates;
    for (std::size_t parent = 0; parent < shortlists.size(); ++parent)
        for (const Choice& choice : shortlists[parent])
            candidates.push_back({running_[parent].output.score + choice.gain, parent, &choice});
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
    candidates.resize(std::min(candidates.size(), shortlist_size_));

    ++length_;
    std::vector<Beam> next;
    for (std::size_t rank = 0; rank < candidates.size() && next.size() < width_; ++rank) {
        Beam beam = running_[candidates[rank].parent];
        beam.parent = candidates[rank].parent;
        beam.stop.extend(beam.output, *candidates[rank].choice);
        if (beam.output.finish_reason == GenerationFinishReason::NONE)
            next.push_back(std::move(beam));
        else if (rank < width_)
            keep_finished(std::move(beam.output));
    }
    running_ = std::move(next);

    if (running_.empty() && finished_.empty()) throw_no_token_left();
    if (!running_.empty() && finished_.size() == width_ &&
        normalised(running_[0].output.score) <= finished_.back().score)
        running_.clear();
}

std::vector<GenerationOutput> BeamSearch::take_news() {
    std::vector<GenerationOutput> news;
    if (running_.empty()) {
        for (std::size_t index = 0; index < std::min(returned_, finished_.size()); ++index)
            news.push_back(part_of(finished_[index], index, taken_, finished_[index].tokens.size()));
    } else if (const std::size_t agreed = agreed_length(); agreed > taken_) {
        const GenerationOutput& best = running_[0].output;
        for (std::size_t index = 0; index < returned_; ++index) {
            news.push_back(part_of(best, index, taken_, agreed));
            news.back().score = std::accumulate(best.log_probs.data(), best.log_probs.data() + agreed, 0.0F);
        }
        taken_ = agreed;
    }
    return news;
}

float BeamSearch::normalised(float score) const {
    return static_cast<float>(score / std::pow(length_, length_penalty_));
}

void BeamSearch::keep_finished(GenerationOutput output) {
    output.score = normalised(output.score);
    const auto place = std::ranges::find_if(finished_, [&](const auto& other) { return other.score < output.score; });
    finished_.insert(place, std::move(output));
    if (finished_.size() > width_) finished_.pop_back();
}

std::size_t BeamSearch::agreed_length() const {
    std::span<const Token> agreed = running_[0].output.tokens;
    const auto narrow = [&](const GenerationOutput& other) {
        agreed = agreed.first(std::ranges::mismatch(agreed, other.tokens).in1 - agreed.begin());
    };
    for (const Beam& beam : running_) narrow(beam.output);
    // A finished beam's score is final, so one that is already outranked will never be returned.
    for (std::size_t index = 0; index < std::min(returned_, finished_.size()); ++index) narrow(finished_[index]);
    return agreed.size();
}

}  // namespace vinostream
