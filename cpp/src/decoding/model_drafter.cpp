#include "decoding/model_drafter.hpp"

#include <algorithm>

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
};

ModelDrafter::ModelDrafter(std::shared_ptr<Model> model, const ModelInfo& main_model, const Limits& limits)
    : model_(std::move(model)),
      vocabulary_(std::min(main_model.vocabulary, model_->info().vocabulary)),
      block_size_(limits.block_size),
      step_tokens_(limits.step_tokens),
      cost_(static_cast<double>(model_->info().parameters) /
            static_cast<double>(std::max<std::size_t>(main_model.parameters, 1))) {
    model_->reserve_cache(limits.blocks, limits.block_size);
}

void ModelDrafter::propose(std::span<Draft> drafts) {
    std::vector<Job> jobs;
    std::size_t budget = step_tokens_;
    for (Draft& draft : drafts) {
        if (budget == 0) break;
        if (draft.known.size() + draft.limit > model_->info().context) continue;
        Job job = resume(draft);
        job.guesses = job.tokens.size() <= budget;
        job.tokens.resize(std::min(job.tokens.size(), budget));
        budget -= job.tokens.size();
        jobs.push_back(std::move(job));
    }
    while (!jobs.empty()) run(jobs);
}

std::uint64_t& ModelDrafter::stamp(const Job& job, std::size_t position) {
    const std::size_t slot = job.draft->blocks[position / block_size_] * block_size_ + position % block_size_;
    if (slot >= stamps_.size()) stamps_.resize(slot + 1);
    return stamps_[slot];
}

ModelDrafter::Job ModelDrafter::resume(Draft& draft) {
    Job job{&draft};
    for (; job.position + 1 < draft.known.size(); ++job.position) {
        const std::uint64_t hash = mix(job.hash, draft.known[job.position]);
        if (stamp(job, job.position) != hash) break;
        job.hash = hash;
    }
    // Two models may pad one vocabulary to different sizes. Any token will do in the place of padding.
    for (const Token token : draft.known.subspan(job.position))
        job.tokens.push_back(std::min(token, static_cast<Token>(vocabulary_ - 1)));
    return job;
}

void ModelDrafter::run(std::vector<Job>& jobs) {
    std::vector<Chunk> chunks;
    for (const Job& job : jobs) chunks.push_back({job.tokens, job.position, job.draft->blocks, job.guesses ? 1U : 0U});
    const Logits logits = model_->forward(chunks);

    std::size_t row = 0;
    for (Job& job : jobs) {
        for (const Token token : job.tokens) stamp(job, job.position++) = job.hash = mix(job.hash, token);
        if (!job.guesses) continue;
        job.tokens = {static_cast<Token>(std::min(kernels::argmax(logits[row++]), vocabulary_ - 1))};
        job.draft->tokens.push_back(job.tokens[0]);
    }
    std::erase_if(jobs, [](const Job& job) { return !job.guesses || job.draft->tokens.size() == job.draft->limit; });
}

}  // namespace vinostream
