#include "decoding/reply.hpp"

#include <algorithm>
#include <utility>

#include "decoding/dola.hpp"

namespace vinostream {

Reply::Reply(RequestSpec spec, const std::shared_ptr<ReplyChannel>& channel, std::shared_ptr<ReplyContext> context,
             std::size_t room, std::vector<std::size_t> early_layers)
    : Task(channel, spec.priority),
      spec_(std::move(spec)),
      channel_(*channel),
      context_(std::move(context)),
      prompt_size_(spec_.prompt.size()),
      room_is_the_limit_(spec_.config.max_new_tokens.value_or(SIZE_MAX) > room),
      early_layers_(std::move(early_layers)),
      long_above_(context_->model.long_above > 0 ? context_->model.long_above : SIZE_MAX),
      scope_{spec_.conditioning.get(), prompt_size_ > long_above_},
      sampler_(spec_.config, spec_.processors),
      next_observed_(spec_.observe_from) {
    const StopCheck stop(end_tokens(spec_.config), channel_.format(),
                         room_is_the_limit_ ? room : *spec_.config.max_new_tokens,
                         std::exchange(spec_.structure.constraint, std::nullopt));
    if (spec_.config.num_beams > 1) beams_.emplace(spec_.config, stop);
    branches_.push_back({Sequence(context_->pool, context_->limits, std::move(spec_.prompt)), stop});
}

bool Reply::admit() {
    const Limits& limits = context_->limits;
    const bool is_alone = context_->pool.used_bytes() == 0;
    adopt_cached();
    // The others will fork the leader in later steps. Their need is an upper bound, so it never holds up a lone reply.
    const Sequence& leader = branches_[0].sequence;
    std::size_t needed = leader.missing_bytes();
    for (const Branch& branch : branches().subspan(1))
        needed += limits.bytes_for(limits.blocks_for(branch.sequence.size()) -
                                   shared_with_leader(branch) / limits.block_size);
    if ((is_alone || needed <= context_->pool.available_bytes()) && reserve()) return true;
    preempt();
    return false;
}

bool Reply::reserve() {
    adopt_cached();  // each step, since another request may be computing the same prompt
    for (Branch& branch : branches_) {
        if (is_waiting_for_leader(branch)) {
            const std::size_t shared = shared_with_leader(branch);
            if (branches_[0].sequence.computed() < shared) continue;
            Sequence fork = branches_[0].sequence;
            fork.truncate(shared);
            fork.append(branch.sequence.tokens().subspan(shared));
            branch.sequence = std::move(fork);
        }
        if (!branch.sequence.reserve()) return false;
    }
    return true;
}

void Reply::preempt() {
    for (Branch& branch : branches_) branch.sequence.release_blocks();
    if (!has_started_) cached_tokens_ = 0;
}

void Reply::adopt_cached() {
    if (!spec_.use_prefix_cache) return;
    Sequence& leader = branches_[0].sequence;
    // The cache holds no logits, so a token whose logits are wanted must be computed.
    const std::size_t limit = is_observing() ? next_observed_ : std::min(leader.size() - 1, next_fork());
    const std::size_t skipped = leader.adopt_cached(limit, scope_);
    if (!has_started_) cached_tokens_ += skipped;
}

bool Reply::is_waiting_for_leader(const Branch& branch) const {
    return &branch != branches_.data() && branch.sequence.blocks().empty();
}

std::size_t Reply::shared_with_leader(const Branch& branch) const {
    const auto own = branch.sequence.tokens(), leader = branches_[0].sequence.tokens();
    return std::ranges::mismatch(own.first(own.size() - 1), leader.first(leader.size() - 1)).in1 - own.begin();
}

/// Where the leader must pause for another to fork it: neither state nor a window can go back.
std::size_t Reply::next_fork() const {
    std::size_t position = SIZE_MAX;
    for (const Branch& branch : branches_)
        if (is_waiting_for_leader(branch)) position = std::min(position, shared_with_leader(branch));
    return position;
}

bool Reply::is_decoding() const {
    return std::ranges::all_of(branches_,
                               [](const Branch& branch) { return branch.sequence.pending() == 1 + branch.drafted; });
}

std::size_t Reply::demand(const Branch& branch, bool decoding) const {
    if (decoding) return branch.sequence.pending();
    if (is_waiting_for_leader(branch)) return 0;
    std::size_t tokens = branch.sequence.pending() - (branches_.size() > 1 ? 1 : 0);
    tokens = std::min(tokens, context_->limits.longest_chunk);
    if (&branch == branches_.data()) tokens = std::min(tokens, next_fork() - branch.sequence.computed());
    return spec_.conditioning ? std::min(tokens, spec_.conditioning->longest_chunk(branch.sequence.computed()))
                              : tokens;
}

std::size_t Reply::demand() const {
    const bool decoding = is_decoding();
    std::size_t tokens = 0;
    for (const Branch& branch : branches_) tokens += demand(branch, decoding);
    return tokens;
}

std::size_t Reply::unit_cost() const {
    // Rows of logits take time and much memory. At this depth, attention costs a token as much as the weights do.
    constexpr std::size_t kDoublingDepth = 4096;
    const std::size_t depth = context_->limits.step_is_timed ? branches_[0].sequence.computed() : 0;
    return 1 + (is_observing() ? early_layers_.size() : 0) + depth / kDoublingDepth;
}

std::size_t Reply::longest_draft(const Branch& branch, std::size_t wanted) const {
    if (!has_started_) return 0;
    const std::size_t limit = std::min(wanted, branch.stop.tokens_left() - 1);
    if (scope_.is_long || long_above_ == SIZE_MAX) return limit;
    // No draft may reach across the length at which the cache is computed again, and all sequences must get there at
    // once.
    return width() > 1 ? 0 : std::min(limit, long_above_ - branch.sequence.size());
}

std::size_t Reply::first_output(const Branch& branch) const {
    if (is_observing()) return next_observed_;
    return branch.sequence.size() - (spec_.prefill_only ? 0 : 1 + branch.drafted);
}

std::size_t Reply::plan(std::size_t budget, std::vector<Chunk>& chunks) {
    const bool decoding = is_decoding();
    std::size_t outputs = 0;
    for (Branch& branch : branches_) {
        branch.scheduled = std::min(demand(branch, decoding), budget);
        if (branch.scheduled == 0) continue;
        budget -= branch.scheduled;
        Chunk& chunk = chunks.emplace_back(branch.sequence.plan(branch.scheduled, spec_.use_prefix_cache));
        const std::size_t end = chunk.position + branch.scheduled;
        chunk.outputs = end - std::min(end, first_output(branch));
        if (chunk.outputs > 0) chunk.early_layers = early_layers_;
        chunk.conditioning = spec_.conditioning.get();
        chunk.is_long = scope_.is_long;
        outputs += chunk.outputs;
    }
    return outputs * (1 + early_layers_.size());
}

std::optional<RequestStatus> Reply::outcome() const {
    if (!branches_.empty()) return std::nullopt;
    if (!hit_length_limit_) return RequestStatus::COMPLETED;
    return room_is_the_limit_ ? RequestStatus::OVERLENGTH : RequestStatus::LENGTH_CAPPED;
}

Logits Reply::skip(Logits logits, std::size_t outputs) const {
    logits.data += outputs * (1 + early_layers_.size()) * logits.stride;
    return logits;
}

std::vector<std::span<float>> Reply::early_rows(Logits logits) const {
    std::vector<std::span<float>> rows;
    for (std::size_t layer = 0; layer < early_layers_.size(); ++layer) rows.push_back(logits[1 + layer]);
    return rows;
}

void Reply::advance(std::size_t) {
    if (failure_) std::rethrow_exception(failure_);
    for (Branch& branch : branches_) branch.sequence.mark_computed(std::exchange(branch.scheduled, 0));
    const Logits logits = is_observing() ? observe(logits_) : logits_;
    if (branches_[0].sequence.pending() > 0) {
        for (Branch& branch : branches_) remember_blocks(branch);
        return;
    }

    if (!has_started_)
        channel_.update_metrics([&](PerfMetrics& metrics) { metrics.num_cached_tokens = cached_tokens_; });
    if (spec_.prefill_only) {
        remember_blocks(branches_[0]);
        branches_.clear();
    } else if (beams_) {
        advance_beams(logits);
    } else {
        advance_branches(logits);
    }
    has_started_ = true;
    if (!scope_.is_long && !branches_.empty() && branches_[0].sequence.size() > long_above_) {
        scope_.is_long = true;
        preempt();
    }
}

void Reply::remember_blocks(Branch& branch) const {
    if (spec_.use_prefix_cache) branch.sequence.remember_blocks(scope_);
    branch.sequence.settle();
}

/// Gives the logits of the last token that it showed.
Logits Reply::observe(Logits logits) {
    Logits last = logits;
    for (; next_observed_ < branches_[0].sequence.computed(); logits = skip(logits, 1)) {
        last = logits;
        spec_.observer(next_observed_++, early_layers_.empty() ? logits[0]
                                                               : dola_contrast(logits[0], early_rows(logits),
                                                                               spec_.config.dola_relative_top));
    }
    return last;
}

void Reply::advance_branches(Logits logits) {
    std::vector<Branch> running;
    if (!has_started_) {
        // The prompt is computed once. Each further sequence forks it, and picks from its own copy of the logits.
        remember_blocks(branches_[0]);
        for (std::size_t index = 1; index < width(); ++index) {
            const std::span<float> last_row = logits[early_layers_.size()];
            std::vector<float> copy(logits.data, last_row.data() + last_row.size());
            Branch fork = branches_[0];
            fork.index = index;
            if (advance_branch(fork, {copy.data(), logits.vocabulary, logits.stride}))
                running.push_back(std::move(fork));
        }
    }
    for (Branch& branch : branches_) {
        const Logits rows = std::exchange(logits, skip(logits, 1 + branch.drafted));
        if (advance_branch(branch, rows)) running.push_back(std::move(branch));
    }
    branches_ = std::move(running);
}

void Reply::pick_ahead() {
    if (!has_started_ || beams_ || !is_decoding()) return;
    try {
        for (Logits logits = logits_; Branch & branch : branches_)
            branch.picked = pick(branch, std::exchange(logits, skip(logits, 1 + branch.drafted)));
    } catch (...) {
        failure_ = std::current_exception();
    }
}

/// One token after another, for as long as the draft had guessed them. Only picked tokens meet the stop check, so there
/// is never a finish to take back.
Reply::Picked Reply::pick(Branch& branch, Logits logits) const {
    const Sequence& sequence = branch.sequence;
    GenerationOutput news{.index = branch.index, .score = branch.score};
    std::size_t size = sequence.size() - branch.drafted;
    for (;; ++size, logits = skip(logits, 1)) {
        const History history{sequence.tokens().first(size), prompt_size_, branch.stop.constraint()};
        branch.stop.extend(news, sampler_.choose(history, branch.index, logits[0], early_rows(logits)));
        if (news.finish_reason != GenerationFinishReason::NONE) break;
        if (size == sequence.size() || sequence.tokens()[size] != news.tokens.back()) break;
    }
    return {std::move(news), size};
}

/// Says whether the sequence goes on.
bool Reply::advance_branch(Branch& branch, Logits logits) {
    const auto [news, size] = branch.picked ? *std::exchange(branch.picked, {}) : pick(branch, logits);
    Sequence& sequence = branch.sequence;
    const std::size_t drafted = std::exchange(branch.drafted, 0), known = sequence.size() - drafted;
    const bool is_guess = !std::exchange(branch.draft_is_forced, false) && drafted > 0;
    if (is_guess) {
        branch.draft_length.record(drafted, size - known);
        channel_.update_metrics([&](PerfMetrics& metrics) {
            metrics.num_draft_tokens += drafted;
            metrics.num_accepted_tokens += size - known;
        });
    }
    branch.score = news.score;
    sequence.truncate(size);
    remember_blocks(branch);
    publish(news, /*singly=*/is_guess && spec_.hides_drafts);
    if (news.finish_reason != GenerationFinishReason::NONE) return false;
    sequence.append(std::span(news.tokens).last(1));
    return true;
}

void Reply::advance_beams(Logits logits) {
    std::vector<std::vector<Choice>> shortlists;
    for (Branch& branch : branches_) {
        remember_blocks(branch);
        const History history{branch.sequence.tokens(), prompt_size_,
                              beams_->running()[shortlists.size()].stop.constraint()};
        shortlists.push_back(sampler_.shortlist(history, logits[shortlists.size()], beams_->shortlist_size()));
    }
    beams_->advance(shortlists);

    std::vector<Branch> running;
    for (const BeamSearch::Beam& beam : beams_->running()) {
        running.push_back(branches_[beam.parent]);
        running.back().sequence.append(std::span(beam.output.tokens).last(1));
    }
    branches_ = std::move(running);
    for (const GenerationOutput& news : beams_->take_news()) publish(news);
}

void Reply::publish(const GenerationOutput& news, bool singly) {
    hit_length_limit_ |= news.finish_reason == GenerationFinishReason::LENGTH;
    channel_.publish(news, singly);
}

}  // namespace vinostream
