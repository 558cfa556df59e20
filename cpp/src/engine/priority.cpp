#include "engine/priority.hpp"

#include <atomic>

#include "platform/limits.hpp"

namespace vinostream {
namespace {

std::atomic<std::size_t> claims = 0, claims_of_all = 0;

bool needs_every_core(std::optional<std::size_t> threads) {
    static const std::size_t cores = usable_cores();
    return threads.value_or(cores) >= cores && cores <= kInteractiveTurns;
}

}  // namespace

Claim::Claim(std::optional<std::size_t> threads) : takes_all_(needs_every_core(threads)) {
    ++claims;
    if (takes_all_) ++claims_of_all;
}

Claim::~Claim() {
    --claims;
    if (takes_all_) --claims_of_all;
}

bool Claim::any() {
    return claims > 0;
}

bool Claim::leave_a_core() {
    return claims_of_all == 0;
}

std::optional<std::size_t> threads_of(const Description& description) {
    const auto entry = description.find("threads");
    return entry == description.end() ? std::nullopt : std::optional(std::get<std::size_t>(entry->second));
}

}  // namespace vinostream
