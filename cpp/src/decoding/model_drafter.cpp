#include "decoding/model_drafter.hpp"

#include <algorithm>
#include <utility>

#include "decoding/random.hpp"
#include "kernels/logits.hpp"

namespace vinostream {

struct ModelDrafter::Job {
    Draft* draft;
    /// The tokens to compute next, where they start, and the hash of all before them.
    std::vector<Token> tokens;
    std::size_t position = 0;
    std::uint64_t hash = 1;
    /// False while the model is still reading up on a long text, a step's worth at a time.
    bool guesses = true;
    /// The state after the known tokens, which the next draft starts from, and the one that the guesses advance.
    BlockId anchor = kNoBlock, scratch = kNoBlock;
};

ModelDrafter::ModelDrafter(std::shared_ptr<Model> model, const ModelInfo& main_model, const Limits& limits)
    : model_(std::move(model)),
      vocabulary_(std::min(main_model.vocabulary, model_->info().vocabulary)),
      block_size_(limits.block_size),
      step_tokens_(limits.step_tokens),
      states_(limits.draft_states),
      cost_(static_cast<double>(model_->info().parameters) /
            static_cast<double>(std::max<std::size_t>(main_model.parameters, 1))) {
    const std::size_t blocks = limits.capacity()[CacheKind::Full];
    model_->reserve_cache({{blocks, blocks, limits.draft_states}}, limits.block_size);
}

void ModelDrafter::propose(std::span<Draft> drafts) {
    std::vector<Job> jobs;
    std::size_t budget = step_tokens_;
    for (Draft& draft : drafts) {
        if (budget == 0 || (!states_.empty() && 2 * (jobs.size() + 1) > states_.size())) break;
        if (draft.known.size() + draft.limit > model_->info().context) continue;
        Job job = resume(draft);
        job.guesses = job.tokens.size() <= budget;
        job.tokens.resize(std::min(job.tokens.size(), budget));
        budget -= job.tokens.size();
        jobs.push_back(std::move(job));
    }
    if (!states_.empty()) assign_states(jobs);
    while (!jobs.empty()) run(jobs);
}

std::uint64_t& ModelDrafter::stamp(const Job& job, std::size_t position) {
    const std::size_t slot = job.draft->blocks[position / block_size_] * block_size_ + position % block_size_;
    if (slot >= stamps_.size()) stamps_.resize(slot + 1);
    return stamps_[slot];
}

ModelDrafter::Job ModelDrafter::resume(Draft& draft) {
    Job job{&draft};
    std::uint64_t hash = job.hash;
    for (std::size_t length = 1; length < draft.known.size(); ++length) {
        hash = mix(hash, draft.known[length - 1]);
        if (stamp(job, length - 1) != hash) break;
        const auto state = std::ranges::find(states_, hash, &State::hash);
        if (state == states_.end() && !states_.empty()) continue;
        job.position = length;
        job.hash = hash;
        if (state != states_.end()) job.anchor = static_cast<BlockId>(state - states_.begin());
    }
    // Two models may pad one vocabulary to different sizes. Any token will do in the place of padding.
    for (const Token token : draft.known.subspan(job.position))
        job.tokens.push_back(std::min(token, static_cast<Token>(vocabulary_ - 1)));
    return job;
}

/// Gives each job two states of its own, at the cost of those that were not used for the longest.
void ModelDrafter::assign_states(std::vector<Job>& jobs) {
    ++round_;
    for (const Job& job : jobs)
        if (job.anchor != kNoBlock) states_[job.anchor].round = round_;
    const auto take = [&] {
        const auto oldest = std::ranges::min_element(states_, {}, &State::round);
        *oldest = {.round = round_};
        return static_cast<BlockId>(oldest - states_.begin());
    };
    for (Job& job : jobs) {
        if (job.anchor == kNoBlock) {
            job.anchor = take();
        } else if (std::ranges::count(jobs, job.anchor, &Job::anchor) > 1) {
            const BlockId shared = std::exchange(job.anchor, take());
            model_->copy_block(CacheKind::State, shared, job.anchor);
        }
        job.scratch = take();
    }
    for (const Job& job : jobs) states_[job.anchor].hash = states_[job.scratch].round = 0;
}

void ModelDrafter::run(std::vector<Job>& jobs) {
    std::vector<Chunk> chunks;
    for (const Job& job : jobs)
        chunks.push_back({.tokens = job.tokens,
                          .position = job.position,
                          .blocks = job.draft->blocks,
                          .outputs = job.guesses ? 1U : 0U,
                          .sliding_blocks = job.draft->blocks,
                          .state = {job.draft->tokens.empty() ? job.anchor : job.scratch}});
    const Logits logits = model_->forward(chunks);

    std::size_t row = 0;
    for (Job& job : jobs) {
        for (const Token token : job.tokens) stamp(job, job.position++) = job.hash = mix(job.hash, token);
        if (!states_.empty() && job.draft->tokens.empty()) {
            states_[job.anchor].hash = job.hash;
            if (job.guesses && job.draft->limit > 1) model_->copy_block(CacheKind::State, job.anchor, job.scratch);
        }
        if (!job.guesses) continue;
        job.tokens = {static_cast<Token>(std::min(kernels::argmax(logits[row++]), vocabulary_ - 1))};
        job.draft->tokens.push_back(job.tokens[0]);
    }
    std::erase_if(jobs, [](const Job& job) { return !job.guesses || job.draft->tokens.size() == job.draft->limit; });
}

}  // namespace vinostream
