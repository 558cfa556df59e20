#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "decoding/limits.hpp"
#include "engine/request.hpp"

namespace vinostream {

/// The work of one step.
struct Batch {
    struct Entry {
        Request* request;
        std::size_t first_row;
    };
    std::vector<Chunk> chunks;
    std::vector<Entry> entries;
};

/// Decides what each step computes. It knows no phases, only tokens that are known and not yet computed.
///
/// Requests are admitted in the order of their arrival, and when the cache runs out the youngest is recycled. So the
/// oldest always moves, and every request becomes the oldest in time.
class Scheduler {
public:
    Scheduler(const Limits& limits, BlockPool::Copy copy_block, std::unique_ptr<Drafter> model_drafter);

    void add(Ticket ticket);
    bool empty() const { return running_.empty() && waiting_.empty(); }
    std::size_t used_blocks() const { return pool_.used(); }
    std::size_t recycled_requests() const { return recycled_requests_; }

    Batch schedule();
    /// Drops the requests that their callers ended, and those that are done, whose outcomes are yet to be announced.
    std::vector<std::pair<std::shared_ptr<Channel>, RequestStatus>> retire();
    void fail_running(const std::exception_ptr& error);

    void check_invariants() const;

private:
    struct Grant {
        Request* request;
        std::size_t tokens = 0;
    };

    bool reserve_or_preempt();
    void admit();
    std::vector<Grant> choose_requests() const;
    std::size_t grant_prefill(Grant& grant, std::size_t budget) const;
    void draft(std::span<Grant> decoding, Drafter& drafter, std::size_t& budget);

    Limits limits_;
    BlockPool pool_;
    PromptLookup prompt_lookup_;
    std::unique_ptr<Drafter> model_drafter_;
    /// Both oldest first. All that run are older than all that wait.
    std::vector<std::unique_ptr<Request>> running_;
    std::deque<std::unique_ptr<Request>> waiting_;
    std::size_t recycled_requests_ = 0;
};

}  // namespace vinostream
