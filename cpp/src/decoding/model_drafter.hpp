#pragma once

#include <memory>
#include <vector>

#include "decoding/drafter.hpp"
#include "decoding/limits.hpp"

namespace vinostream {

/// Drafts greedily with a smaller model.
///
/// Its cache is laid out like the main model's and uses the same block tables. Each slot is stamped with a hash of the
/// text that it was computed for, and is computed again when that differs. So it needs to hear of no fork, preemption
/// or rejected draft, and a step that does not draft costs it nothing. If the model has state, it keeps a few of those,
/// stamped likewise, and goes on from the latest that fits the text.
class ModelDrafter : public Drafter {
public:
    ModelDrafter(std::shared_ptr<Model> model, const ModelInfo& main_model, const Limits& limits);

    void propose(std::span<Draft> drafts) override;
    double cost() const override { return cost_; }

private:
    struct Job;
    struct State {
        std::uint64_t hash = 0;
        /// When it last served.
        std::uint64_t round = 0;
    };

    std::uint64_t& stamp(const Job& job, std::size_t position);
    Job resume(Draft& draft);
    void assign_states(std::vector<Job>& jobs);
    void run(std::vector<Job>& jobs);

    std::shared_ptr<Model> model_;
    std::size_t vocabulary_, block_size_, step_tokens_;
    std::vector<State> states_;
    std::uint64_t round_ = 0;
    double cost_;
    std::vector<std::uint64_t> stamps_;
};

}  // namespace vinostream
