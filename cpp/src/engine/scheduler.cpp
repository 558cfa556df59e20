#include "engine/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace vinostream {
namespace {

/// Says how much of the budget it took.
std::size_t grant_chunk(Grant& grant, std::size_t budget) {
    const std::size_t cost = grant.task->unit_cost();
    const std::size_t units = std::min(grant.task->demand() - grant.units, (budget + cost - 1) / cost);
    grant.units += units;
    return std::min(budget, units * cost);
}

}  // namespace

void Scheduler::add(std::unique_ptr<Task> task) {
    waiting_.push_back(std::move(task));
}

bool Scheduler::has_interactive() const {
    return std::ranges::any_of(running_, is_interactive) || std::ranges::any_of(waiting_, is_interactive);
}

std::vector<Grant> Scheduler::schedule(bool hold_bulk) {
    if (reserve_or_preempt()) admit();
    // An interactive task that finds no room is waiting for the bulk work to end.
    std::vector<Grant> grants = choose_tasks(hold_bulk && std::ranges::none_of(waiting_, is_interactive));
    const std::span<Grant> chunked =
        std::ranges::stable_partition(grants, [](const Grant& grant) { return grant.task->is_decoding(); });
    const std::span<Grant> decoding = std::span(grants).first(grants.size() - chunked.size());

    // Replies keep flowing, whatever else waits.
    std::size_t budget = limits_.units;
    for (Grant& grant : decoding) budget -= std::min(budget, grant.units = grant.task->demand());

    // The oldest is sure of half the rest, and then the shortest go first. Neither long nor short ones starve.
    if (!chunked.empty()) budget -= grant_chunk(chunked[0], (budget + 1) / 2);
    std::ranges::stable_sort(chunked, {}, [](const Grant& grant) { return grant.task->demand() - grant.units; });
    for (Grant& grant : chunked) budget -= grant_chunk(grant, budget);

    executor->speculate(decoding, budget);
    std::erase_if(grants, [](const Grant& grant) { return grant.units == 0; });
    return grants;
}

/// Says whether all had room.
bool Scheduler::reserve_or_preempt() {
    const std::size_t before = preemptions_;
    for (std::size_t served = 0; served < running_.size();) {
        if (running_[served]->reserve()) {
            ++served;
            continue;
        }
        running_.back()->preempt();
        running_.back()->request->set_request_status(RequestStatus::RECYCLED);
        waiting_.push_front(std::move(running_.back()));
        running_.pop_back();
        ++preemptions_;
    }
    return preemptions_ == before;
}

void Scheduler::admit() {
    std::size_t sequences = 0;
    for (const auto& task : running_) sequences += task->width();
    while (!waiting_.empty()) {
        auto next = std::ranges::find_if(waiting_, is_interactive);
        if (next == waiting_.end() || overtakings_ == kInteractiveTurns) next = waiting_.begin();
        sequences += (*next)->width();
        const bool has_seats = running_.empty() || sequences <= std::min(limits_.sequences, limits_.units);
        if (!has_seats || !(*next)->admit()) return;
        overtakings_ = next == waiting_.begin() ? 0 : overtakings_ + 1;
        (*next)->request->set_request_status(RequestStatus::RUNNING);
        running_.push_back(std::move(*next));
        waiting_.erase(next);
    }
}

/// Of the exclusive tasks, only the oldest.
std::vector<Grant> Scheduler::choose_tasks(bool hold_bulk) const {
    std::vector<Grant> grants;
    if (hold_bulk && std::ranges::none_of(running_, is_interactive)) return grants;
    bool has_exclusive = false;
    for (const auto& task : running_) {
        if (hold_bulk && is_heavy_bulk(*task)) continue;
        if (!task->is_exclusive() || !std::exchange(has_exclusive, true)) grants.push_back({task.get()});
    }
    return grants;
}

std::vector<std::pair<std::shared_ptr<RequestState>, RequestStatus>> Scheduler::retire() {
    std::vector<std::pair<std::shared_ptr<RequestState>, RequestStatus>> outcomes;
    const auto is_over = [&](const std::unique_ptr<Task>& task) {
        const std::optional<RequestStatus> outcome = task->outcome();
        if (outcome) outcomes.emplace_back(task->request, *outcome);
        return outcome || task->request->has_ended() || task->is_suspended();
    };
    std::erase_if(running_, is_over);
    std::erase_if(waiting_, is_over);
    return outcomes;
}

}  // namespace vinostream
