#include "decoding/token_executor.hpp"

#include <stdexcept>

#include "decoding/model_drafter.hpp"
#include "platform/parallel.hpp"

namespace vinostream {

TokenExecutor::TokenExecutor(std::shared_ptr<ReplyContext> context, std::shared_ptr<Model> model,
                             std::shared_ptr<Model> draft_model)
    : context_(std::move(context)),
      model_(std::move(model)),
      threads_(threads_of(context_->model.description).value_or(1)) {
    model_->reserve_cache(context_->limits.capacity(), context_->limits.block_size);
    if (draft_model)
        model_drafter_ = std::make_unique<ModelDrafter>(std::move(draft_model), context_->model, context_->limits);
}

void TokenExecutor::run(std::span<const Grant> grants) {
    std::vector<Chunk> chunks;
    std::vector<std::size_t> rows;
    for (const auto& [task, tokens] : grants) rows.push_back(static_cast<Reply*>(task)->plan(tokens, chunks));
    Logits logits = model_->forward(chunks);
    for (std::size_t i = 0; i < grants.size(); logits.data += rows[i++] * logits.stride)
        static_cast<Reply*>(grants[i].task)->set_logits(logits);
    parallel_for(threads_, grants.size(), [&](std::size_t i) { static_cast<Reply*>(grants[i].task)->pick_ahead(); });
}

void TokenExecutor::speculate(std::span<Grant> decoding, std::size_t spare_units) {
    draft_forced(decoding, spare_units);
    draft(decoding, prompt_lookup_, spare_units);
    if (model_drafter_) draft(decoding, *model_drafter_, spare_units);
}

/// Tokens that a grammar forces are a draft that cannot fail. So they take one step, and have their log-probabilities.
void TokenExecutor::draft_forced(std::span<Grant> decoding, std::size_t& budget) {
    for (Grant& grant : decoding) {
        Reply& reply = static_cast<Reply&>(*grant.task);
        if (reply.spec().config.num_beams > 1) continue;
        for (Reply::Branch& branch : reply.branches()) {
            if (!branch.stop.constraint()) continue;
            std::vector<Token> tokens = branch.stop.constraint()->draft();
            tokens.resize(reply.longest_draft(branch, std::min(tokens.size(), budget)));
            if (tokens.empty() || !branch.sequence.reserve(tokens.size())) continue;
            branch.sequence.append(tokens);
            branch.drafted = tokens.size();
            branch.draft_is_forced = true;
            grant.units += tokens.size();
            budget -= tokens.size();
        }
    }
}

/// Drafts get only the budget and the blocks that nobody else needs.
void TokenExecutor::draft(std::span<Grant> decoding, Drafter& drafter, std::size_t& budget) {
    // A small step waits for the weights to be read, so a further token adds little. In a full one it adds its share.
    // So it does in a mixture, where it has experts of its own.
    const double check_cost = std::min(0.12 * static_cast<double>(decoding.size() * context_->model.sparsity), 0.7);

    std::vector<Draft> drafts;
    std::vector<std::pair<Grant*, Reply::Branch*>> owners;
    for (Grant& grant : decoding) {
        Reply& reply = static_cast<Reply&>(*grant.task);
        const GenerationConfig& config = reply.spec().config;
        if (config.num_beams > 1 || reply.spec().prefill_only ||
            config.prompt_lookup.value_or(false) != (&drafter == &prompt_lookup_))
            continue;
        for (Reply::Branch& branch : reply.branches()) {
            if (branch.drafted > 0) continue;
            const std::size_t limit = reply.longest_draft(branch, std::min(config.num_assistant_tokens, budget));
            const std::size_t length = branch.draft_length.next(limit, drafter.cost() + check_cost);
            if (length == 0 || !branch.sequence.reserve(length)) continue;
            budget -= length;
            drafts.push_back({branch.sequence.tokens(), branch.sequence.blocks(), &config, length});
            owners.emplace_back(&grant, &branch);
        }
    }
    drafter.propose(drafts);
    for (std::size_t i = 0; i < drafts.size(); ++i) {
        const auto [grant, branch] = owners[i];
        branch->sequence.append(drafts[i].tokens);
        branch->drafted = drafts[i].tokens.size();
        grant->units += branch->drafted;
    }
}

void TokenExecutor::rest() {
    constexpr std::size_t kSpareBytes = 4 << 20;  // the next request's first steps need wait for no new pages
    context_->pool.shrink(kSpareBytes);
}

std::size_t TokenExecutor::used_blocks() const {
    return (context_->pool.used_bytes() + context_->limits.block_bytes - 1) / context_->limits.block_bytes;
}

void TokenExecutor::check_invariants(std::span<const std::unique_ptr<Task>> running) const {
    const Limits& limits = context_->limits;
    PerKind<std::vector<BlockId>> holds;  // a block that a waiting reply holds shows up as a leak
    for (const auto& task : running) {
        for (const Reply::Branch& branch : static_cast<Reply&>(*task).branches()) {
            const Sequence& sequence = branch.sequence;
            if (sequence.pending() == 0 || sequence.blocks().size() < limits.blocks_for(sequence.computed()) ||
                sequence.blocks().size() > limits.blocks_for(sequence.size()))
                throw std::logic_error("a sequence's blocks do not match its tokens");
            sequence.list_holds(holds);
        }
    }
    context_->pool.check_invariants(holds);
}

}  // namespace vinostream
