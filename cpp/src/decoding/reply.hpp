#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "decoding/beam_search.hpp"
#include "decoding/drafter.hpp"
#include "decoding/limits.hpp"
#include "decoding/request_spec.hpp"
#include "decoding/sequence.hpp"
#include "engine/task.hpp"
#include "stream/reply_channel.hpp"

namespace vinostream {

/// What the replies of one engine share. Only its steps touch the pool.
struct ReplyContext {
    ModelInfo model;
    Limits limits;
    Tokenizer tokenizer;
    BlockPool pool;
};

/// The task that makes tokens: its sequences, what they still need computed, and what becomes of their logits. A
/// sequence knows some tokens and has computed some of them, so prefill, decoding, resuming and checking a draft are
/// one case.
class Reply final : public Task {
public:
    /// A step's new tokens, and how much of the sequence comes before the last of them.
    struct Picked {
        GenerationOutput news;
        std::size_t size;
    };

    /// A sequence with the state of its decoding.
    struct Branch {
        Sequence sequence;
        StopCheck stop;
        std::size_t index = 0;
        float score = 0;
        DraftLength draft_length;
        /// How many of the sequence's last tokens are guesses, and how many tokens this step computes.
        std::size_t drafted = 0;
        std::size_t scheduled = 0;
        /// Such a draft comes from the constraint, and says nothing about a drafter.
        bool draft_is_forced = false;
        /// What `pick_ahead` found in this step's logits.
        std::optional<Picked> picked = {};
    };

    /// Each sequence has `room` to generate so many tokens.
    Reply(RequestSpec spec, const std::shared_ptr<ReplyChannel>& channel, std::shared_ptr<ReplyContext> context,
          std::size_t room, std::vector<std::size_t> early_layers);

    std::size_t demand() const override;
    /// Picks tokens from its logits, and publishes them.
    void advance(std::size_t units) override;
    std::optional<RequestStatus> outcome() const override;
    /// Whether each sequence lacks only its last token. Sequences pick together, so that beams can be compared.
    bool is_decoding() const override;
    std::size_t unit_cost() const override;
    bool is_exclusive() const override { return spec_.conditioning && spec_.conditioning->needs_encoding(); }
    std::size_t width() const override { return spec_.width(); }
    bool admit() override;
    bool reserve() override;
    void preempt() override;

    // For the executor.

    const RequestSpec& spec() const { return spec_; }
    std::span<Branch> branches() { return branches_; }
    /// The most tokens that may be drafted for one of its sequences.
    std::size_t longest_draft(const Branch& branch, std::size_t wanted) const;
    /// Adds chunks of up to `budget` tokens, and says how many rows of logits they ask for.
    std::size_t plan(std::size_t budget, std::vector<Chunk>& chunks);
    void set_logits(Logits logits) { logits_ = logits; }
    /// Does the part of `advance` that touches no other reply, so that the replies of a step can do it side by side.
    void pick_ahead();

private:
    bool is_observing() const { return spec_.observer && next_observed_ < prompt_size_; }
    bool is_waiting_for_leader(const Branch& branch) const;
    std::size_t demand(const Branch& branch, bool decoding) const;
    std::size_t shared_with_leader(const Branch& branch) const;
    std::size_t next_fork() const;
    void adopt_cached();
    void remember_blocks(Branch& branch) const;
    std::size_t first_output(const Branch& branch) const;
    Logits skip(Logits logits, std::size_t outputs) const;
    std::vector<std::span<float>> early_rows(Logits logits) const;

    Logits observe(Logits logits);
    void advance_branches(Logits logits);
    Picked pick(Branch& branch, Logits logits) const;
    bool advance_branch(Branch& branch, Logits logits);
    void advance_beams(Logits logits);
    void publish(const GenerationOutput& news, bool singly = false);

    RequestSpec spec_;
    ReplyChannel& channel_;
    std::shared_ptr<ReplyContext> context_;
    Logits logits_;
    std::exception_ptr failure_;
    std::size_t prompt_size_;
    bool room_is_the_limit_;
    std::vector<std::size_t> early_layers_;
    std::size_t long_above_;
    CacheScope scope_;
    Sampler sampler_;
    std::optional<BeamSearch> beams_;
    /// The first is the leader. After a preemption it computes the text that all share, and the others fork it again.
    std::vector<Branch> branches_;
    std::size_t next_observed_;
    std::size_t cached_tokens_ = 0;
    /// Whether the prompt has been computed to its end once.
    bool has_started_ = false;
    bool hit_length_limit_ = false;
};

}  // namespace vinostream
