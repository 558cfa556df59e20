#include "decoding/beam_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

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
    : groups_(config.num_beam_groups),
      width_(config.num_beams / groups_),
      returned_(config.num_return_sequences),
      shortlist_size_(std::max<std::size_t>(2, 1 + stop.end_token_count()) * config.num_beams),
      length_penalty_(config.length_penalty),
      diversity_penalty_(static_cast<float>(config.diversity_penalty)),
      stop_criteria_(config.stop_criteria),
      running_{{{}, stop}} {}

void BeamSearch::advance(const std::vector<std::vector<Choice>>& shortlists) {
    ++length_;
    std::vector<Beam> next;
    std::vector<Token> taken;
    for (std::size_t group = 0; group < groups_; ++group) {
        std::vector<Beam> beams = advance_group(group, shortlists, taken);
        if (!beams.empty() && !is_settled(beams[0])) std::ranges::move(beams, std::back_inserter(next));
    }
    running_ = std::move(next);
    if (running_.empty() && finished_.empty()) throw_no_token_left();
}

std::vector<BeamSearch::Beam> BeamSearch::advance_group(std::size_t group,
                                                        const std::vector<std::vector<Choice>>& shortlists,
                                                        std::vector<Token>& taken) {
    struct Candidate {
        float score;
        std::size_t parent;
        const Choice* choice;
        float penalty;
    };
    std::vector<Candidate> candidates;
    for (std::size_t parent = 0; parent < shortlists.size(); ++parent) {
        if (length_ > 1 && running_[parent].group != group) continue;  // all groups begin with the prompt's one beam
        for (const Choice& choice : shortlists[parent]) {
            const float penalty = diversity_penalty_ * static_cast<float>(std::ranges::count(taken, choice.token));
            candidates.push_back({running_[parent].output.score + choice.gain - penalty, parent, &choice, penalty});
        }
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
    candidates.resize(std::min(candidates.size(), shortlist_size_));

    std::vector<Beam> next;
    for (std::size_t rank = 0; rank < candidates.size() && next.size() < width_; ++rank) {
        const Candidate& candidate = candidates[rank];
        Beam beam = running_[candidate.parent];
        beam.parent = candidate.parent;
        beam.group = group;
        beam.stop.extend(beam.output, *candidate.choice);
        beam.output.score -= candidate.penalty;
        const bool goes_on = beam.output.finish_reason == GenerationFinishReason::NONE;
        if (!goes_on && rank >= width_) continue;
        if (beam.output.finish_reason != GenerationFinishReason::STOP) taken.push_back(candidate.choice->token);
        goes_on ? next.push_back(std::move(beam)) : keep_finished(std::move(beam));
    }
    return next;
}

/// Whether the group of this beam, its best running one, has ended.
bool BeamSearch::is_settled(const Beam& best) const {
    if (std::cmp_less(std::ranges::count(finished_, best.group, &Beam::group), width_)) return false;
    if (stop_criteria_ == "early") return true;
    const bool gains_by_length = stop_criteria_ == "never" && length_penalty_ > 0;
    const auto worst = std::ranges::find(finished_.rbegin(), finished_.rend(), best.group, &Beam::group);
    return normalised(best.output.score, length_ + (gains_by_length ? best.stop.tokens_left() : 0)) <=
           worst->output.score;
}

std::vector<GenerationOutput> BeamSearch::take_news() {
    std::vector<GenerationOutput> news;
    if (running_.empty()) {
        for (std::size_t index = 0; index < std::min(returned_, finished_.size()); ++index)
            news.push_back(part_of(finished_[index].output, index, taken_, finished_[index].output.tokens.size()));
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

float BeamSearch::normalised(float score, std::size_t length) const {
    return static_cast<float>(score / std::pow(length, length_penalty_));
}

void BeamSearch::keep_finished(Beam beam) {
    const std::size_t group = beam.group;
    const float score = beam.output.score = normalised(beam.output.score, length_);
    const auto place = std::ranges::find_if(finished_, [&](const Beam& other) { return other.output.score < score; });
    finished_.insert(place, std::move(beam));
    std::size_t kept = 0;
    std::erase_if(finished_, [&](const Beam& each) { return each.group == group && ++kept > width_; });
}

std::size_t BeamSearch::agreed_length() const {
    std::span<const Token> agreed = running_[0].output.tokens;
    const auto narrow = [&](const GenerationOutput& other) {
        agreed = agreed.first(std::ranges::mismatch(agreed, other.tokens).in1 - agreed.begin());
    };
    for (const Beam& beam : running_) narrow(beam.output);
    // A finished beam's score is final, so one that is already outranked will never be returned.
    for (std::size_t index = 0; index < std::min(returned_, finished_.size()); ++index) narrow(finished_[index].output);
    return agreed.size();
}

}  // namespace vinostream
