#include "engine/scheduler.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace vinostream {

Scheduler::Scheduler(const Limits& limits, BlockPool::Copy copy_block, std::unique_ptr<Drafter> model_drafter)
    : limits_(limits),
      pool_(limits.blocks, limits.block_size, limits.retained_blocks, std::move(copy_block)),
      model_drafter_(std::move(model_drafter)) {}

void Scheduler::add(Ticket ticket) {
    RequestSpec& spec = ticket.spec;
    spec.use_prefix_cache &= limits_.prefix_caching;
    Drafter* drafter = spec.config.prompt_lookup ? &prompt_lookup_ : model_drafter_.get();
    if (spec.config.num_beams > 1 || spec.prefill_only) drafter = nullptr;
    waiting_.push_back(std::make_unique<Request>(std::move(ticket), pool_, drafter));
}

Batch Scheduler::schedule() {
    if (reserve_or_preempt()) admit();
    std::vector<Grant> grants = choose_requests();
    const std::span<Grant> prefilling =
        std::ranges::stable_partition(grants, [](const Grant& grant) { return grant.request->is_decoding(); });
    const std::span<Grant> decoding = std::span(grants).first(grants.size() - prefilling.size());

    // Replies keep flowing, whatever else waits.
    std::size_t budget = limits_.step_tokens;
    for (Grant& grant : decoding) budget -= std::min(budget, grant.tokens = grant.request->demand());

    // The oldest prompt is sure of half the rest, and then the shortest go first. Neither long nor short ones starve.
    if (!prefilling.empty()) budget -= grant_prefill(prefilling[0], (budget + 1) / 2);
    std::ranges::stable_sort(prefilling, {}, [](const Grant& grant) { return grant.request->demand() - grant.tokens; });
    for (Grant& grant : prefilling) budget -= grant_prefill(grant, budget);

    draft(decoding, prompt_lookup_, budget);
    if (model_drafter_) draft(decoding, *model_drafter_, budget);

    Batch batch;
    std::size_t rows = 0;
    for (const auto& [request, tokens] : grants) {
        if (tokens == 0) continue;
        batch.entries.push_back({request, rows});
        rows += request->plan(tokens, batch.chunks);
    }
    return batch;
}

/// Says whether all had room.
bool Scheduler::reserve_or_preempt() {
    const std::size_t before = recycled_requests_;
    for (std::size_t served = 0; served < running_.size();) {
        if (running_[served]->reserve()) {
            ++served;
            continue;
        }
        running_.back()->preempt();
        running_.back()->channel()->set_request_status(RequestStatus::RECYCLED);
        waiting_.push_front(std::move(running_.back()));
        running_.pop_back();
        ++recycled_requests_;
    }
    return recycled_requests_ == before;
}

void Scheduler::admit() {
    std::size_t sequences = 0;
    for (const auto& request : running_) sequences += request->width();
    while (!waiting_.empty()) {
        sequences += waiting_.front()->width();
        const bool has_seats = running_.empty() || sequences <= std::min(limits_.sequences, limits_.step_tokens);
        if (!has_seats || !waiting_.front()->try_admit()) return;
        waiting_.front()->channel()->set_request_status(RequestStatus::RUNNING);
        running_.push_back(std::move(waiting_.front()));
        waiting_.pop_front();
    }
}

/// All that run, but of those that need an encoder only the oldest.
std::vector<Scheduler::Grant> Scheduler::choose_requests() const {
    std::vector<Grant> grants;
    bool encodes = false;
    for (const auto& request : running_) {
        const auto& conditioning = request->spec().conditioning;
        if (conditioning && conditioning->needs_encoding() && std::exchange(encodes, true)) continue;
        grants.push_back({request.get()});
    }
    return grants;
}

/// Says how much of the budget it took.
std::size_t Scheduler::grant_prefill(Grant& grant, std::size_t budget) const {
    // Rows of logits take time and much memory. At this depth, attention costs a token as much as the weights do.
    constexpr std::size_t kDoublingDepth = 4096;
    const std::size_t depth = limits_.step_is_timed ? grant.request->branches()[0].sequence.computed() : 0;
    const std::size_t cost = std::max<std::size_t>(grant.request->rows_per_token(), 1) + depth / kDoublingDepth;

    const std::size_t tokens = std::min(grant.request->demand() - grant.tokens, (budget + cost - 1) / cost);
    grant.tokens += tokens;
    return std::min(budget, tokens * cost);
}

/// Drafts get only the budget and the blocks that nobody else needs.
void Scheduler::draft(std::span<Grant> decoding, Drafter& drafter, std::size_t& budget) {
    // A small step waits for the weights to be read, so a further token adds little. In a full one it adds its share.
    const double check_cost = std::min(0.12 * static_cast<double>(decoding.size()), 0.7);

    std::vector<Draft> drafts;
    std::vector<std::pair<Grant*, Request::Branch*>> owners;
    for (Grant& grant : decoding) {
        if (grant.request->drafter() != &drafter) continue;
        const GenerationConfig& config = grant.request->spec().config;
        for (Request::Branch& branch : grant.request->branches()) {
            const std::size_t limit = std::min(grant.request->longest_draft(branch), budget);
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
        grant->tokens += branch->drafted;
    }
}

std::vector<std::pair<std::shared_ptr<Channel>, RequestStatus>> Scheduler::retire() {
    std::vector<std::pair<std::shared_ptr<Channel>, RequestStatus>> outcomes;
    const auto is_over = [&](const std::unique_ptr<Request>& request) {
        const std::optional<RequestStatus> outcome = request->outcome();
        if (outcome) outcomes.emplace_back(request->channel(), *outcome);
        return outcome || request->channel()->has_ended();
    };
    std::erase_if(running_, is_over);
    std::erase_if(waiting_, is_over);
    return outcomes;
}

void Scheduler::fail_running(const std::exception_ptr& error) {
    for (const auto& request : running_) request->channel()->fail(error);
}

void Scheduler::check_invariants() const {
    std::vector<BlockId> holds;  // a block that a waiting request holds shows up as a leak
    for (const auto& request : running_) {
        for (const Request::Branch& branch : request->branches()) {
            const Sequence& sequence = branch.sequence;
            if (sequence.pending() == 0 || sequence.blocks().size() < pool_.blocks_for(sequence.computed()) ||
                sequence.blocks().size() > pool_.blocks_for(sequence.size()))
                throw std::logic_error("a sequence's blocks do not match its tokens");
            holds.insert(holds.end(), sequence.blocks().begin(), sequence.blocks().end());
        }
    }
    pool_.check_invariants(holds);
}

}  // namespace vinostream
