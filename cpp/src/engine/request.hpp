#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "decoding/beam_search.hpp"
#include "decoding/drafter.hpp"
#include "decoding/sequence.hpp"
#include "engine/ticket.hpp"

namespace vinostream {

/// A request inside the engine: its sequences, what they still need computed, and what becomes of their logits.
class Request {
public:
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
    };

    Request(Ticket ticket, BlockPool& pool, Drafter* drafter);

    const std::shared_ptr<Channel>& channel() const { return channel_; }
    const RequestSpec& spec() const { return spec_; }
    std::span<Branch> branches() { return branches_; }
    Drafter* drafter() const { return drafter_; }
    /// The most sequences that it will have.
    std::size_t width() const { return spec_.width(); }

    // The cache.

    /// Takes the blocks to start or resume. False, and it holds none, if there are too few.
    bool try_admit();
    /// Takes the blocks for the next step. False if there are too few.
    bool reserve();
    void preempt();

    // A step.

    /// Whether each sequence lacks only its last token. Sequences pick together, so that beams can be compared.
    bool is_decoding() const;
    /// The tokens that the next step could compute.
    std::size_t demand() const;
    /// Rows of logits for each of them, but for the last.
    std::size_t rows_per_token() const;
    /// The most tokens that may be drafted for one of its sequences.
    std::size_t longest_draft(const Branch& branch) const;
    /// Adds chunks of up to `budget` tokens, and says how many rows of logits they ask for.
    std::size_t plan(std::size_t budget, std::vector<Chunk>& chunks);
    /// Takes those rows, picks tokens and publishes them.
    void advance(Logits logits);

    /// How it ends, once all its sequences have.
    std::optional<RequestStatus> outcome() const;

private:
    bool is_observing() const { return spec_.observer && next_observed_ < prompt_size_; }
    bool is_waiting_for_leader(const Branch& branch) const;
    std::size_t demand(const Branch& branch, bool decoding) const;
    std::size_t shared_with_leader(const Branch& branch) const;
    void adopt_cached();
    void remember_blocks(Branch& branch) const;
    std::size_t first_output(const Branch& branch) const;
    Logits skip(Logits logits, std::size_t outputs) const;
    std::vector<std::span<float>> early_rows(Logits logits) const;

    Logits observe(Logits logits);
    void advance_branches(Logits logits);
    bool advance_branch(Branch& branch, Logits logits);
    void advance_beams(Logits logits);
    void publish(const GenerationOutput& news);

    RequestSpec spec_;
    std::shared_ptr<Channel> channel_;
    BlockPool& pool_;
    Drafter* drafter_;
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
