#include "decoding/limits.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "engine/priority.hpp"
#include "platform/limits.hpp"

namespace vinostream {
namespace {

/// By default the prefix cache makes the cache grow by no more than this, in keys and values and again in snapshots.
constexpr std::size_t kRetainedBytes = 256'000'000;
/// However large they are: enough for two chats.
constexpr std::size_t kRetainedSnapshots = 16;
/// A default cache has room for so many, besides its keys and values.
constexpr std::size_t kDefaultStates = 64;
/// Two for each sequence. In a larger batch, drafts don't pay.
constexpr std::size_t kMostDraftStates = 16;

std::size_t short_step(const ModelInfo& model) {
    constexpr double kStepSeconds = 0.28;
    const std::size_t threads = threads_of(model.description).value_or(2);
    const std::size_t parameters = model.prompt_parameters.value_or(model.parameters);
    const double tokens = kStepSeconds * model.operations_per_thread * static_cast<double>(threads) /
                          (2 * static_cast<double>(std::max<std::size_t>(parameters, 1)));
    // Below 32 tokens for each weight that is read, a step's time goes into that reading.
    const double fewest = std::min(32 * static_cast<double>(model.sparsity), 512.0);
    return static_cast<std::size_t>(std::clamp(tokens, fewest, 1024.0)) / 16 * 16;
}

std::size_t choose_block_size(const SchedulerConfig& config, const Model& model, const Model* draft_model) {
    std::optional<std::size_t> size = config.block_size;
    for (const Model* user : {&model, draft_model}) {
        const std::size_t needed = user ? user->info().fixed_block_size : 0;
        if (needed == 0) continue;
        if (size.value_or(needed) != needed)
            throw std::invalid_argument("block_size must be " + std::to_string(needed) + " for this model, not " +
                                        std::to_string(*size));
        size = needed;
    }
    return size.value_or(16);
}

}  // namespace

Limits Limits::choose(const SchedulerConfig& config, const Model& model, const Model* draft_model) {
    config.validate();
    Limits limits{.step_tokens = config.max_num_batched_tokens.value_or(short_step(model.info())),
                  .step_is_timed = !config.max_num_batched_tokens,
                  .block_size = choose_block_size(config, model, draft_model),
                  .prefix_caching = config.enable_prefix_caching};
    limits.sequences = std::min(config.max_num_seqs, config.max_num_batched_tokens.value_or(config.max_num_seqs));

    PerKind<std::size_t>& bytes = limits.budget.block_bytes = model.block_bytes(limits.block_size);
    const auto draft = draft_model ? draft_model->block_bytes(limits.block_size) : PerKind<std::size_t>();
    bytes[CacheKind::Full] += draft[CacheKind::Full] + draft[CacheKind::Sliding];  // it keeps every position
    limits.block_bytes = bytes[CacheKind::Full] + bytes[CacheKind::Sliding];
    if (limits.block_bytes == 0) limits.block_bytes = bytes[CacheKind::State];  // a model with no attention
    limits.snapshot_spacing = (bytes[CacheKind::State] + limits.block_bytes - 1) / limits.block_bytes;
    if (bytes[CacheKind::Sliding] > 0) {
        limits.window = model.info().window;
        limits.longest_chunk = std::max(std::min(limits.step_tokens, limits.window), limits.block_size);
    }
    limits.choose_budget(config, model.info(), draft[CacheKind::State]);
    return limits;
}

void Limits::choose_budget(const SchedulerConfig& config, const ModelInfo& model, std::size_t draft_state_bytes) {
    const std::size_t state_bytes = budget.block_bytes[CacheKind::State], context = blocks_for(model.context);
    const std::size_t least_bytes = block_bytes + state_bytes + 2 * draft_state_bytes;
    const std::size_t fit_in_memory = std::min<std::size_t>(memory_limit() / block_bytes, 1U << 30);
    if (config.num_kv_blocks || config.cache_size) {
        const std::string name = config.cache_size ? "cache_size" : "num_kv_blocks";
        const double asked = config.cache_size ? *config.cache_size * 1e9 / static_cast<double>(block_bytes)
                                               : static_cast<double>(*config.num_kv_blocks);
        if (asked > static_cast<double>(fit_in_memory))
            throw std::invalid_argument(name + " asks for more than the " + std::to_string(memory_limit() / 1000000) +
                                        " MB of memory that there is");
        blocks = static_cast<std::size_t>(asked);
        if (blocks * block_bytes < least_bytes)
            throw std::invalid_argument(name + " is below one block, of " + std::to_string(block_bytes) + " bytes" +
                                        (least_bytes > block_bytes ? ", and the state of one sequence, of " +
                                                                         std::to_string(least_bytes - block_bytes)
                                                                   : ""));
        budget.retained = {{blocks + context, SIZE_MAX, SIZE_MAX}};  // blocks without bytes need a bound too
    } else {
        // Untouched blocks cost nothing, so there are enough for a crowd.
        const std::size_t states = kDefaultStates * state_bytes + kMostDraftStates * draft_state_bytes;
        const std::size_t wanted = std::max(2 * context, 32768 / block_size) + states / block_bytes;
        const double allowed =
            config.max_cache_size ? *config.max_cache_size * 1e9 / static_cast<double>(block_bytes) : HUGE_VAL;
        const auto most = static_cast<std::size_t>(std::min(allowed, static_cast<double>(fit_in_memory) / 3));
        blocks = std::max(std::min(wanted, most), (least_bytes + block_bytes - 1) / block_bytes);
        // A prefix is of no use without its last window.
        const std::size_t windows = window == SIZE_MAX ? 0 : 2 * blocks_for(window);
        const std::size_t modest = std::max(kRetainedBytes / block_bytes, windows);
        const std::size_t full_bytes = std::max<std::size_t>(budget.block_bytes[CacheKind::Full], 1);
        budget.retained = {{std::min(context, windows ? kRetainedBytes / full_bytes : modest),
                            std::min(context, modest),
                            std::max(kRetainedBytes / std::max(state_bytes, block_bytes), kRetainedSnapshots)}};
    }
    budget.bytes = blocks * block_bytes;
    if (draft_state_bytes == 0) return;
    draft_states = 2 + std::min((budget.bytes - least_bytes) / 4 / draft_state_bytes, kMostDraftStates - 2);
    budget.bytes -= draft_states * draft_state_bytes;
}

PerKind<std::size_t> Limits::capacity() const {
    PerKind<std::size_t> counts;
    for (const CacheKind kind : kCacheKinds)
        if (budget.block_bytes[kind] > 0) counts[kind] = budget.bytes / budget.block_bytes[kind];
    return counts;
}

/// The most sliding blocks that a sequence holds, without a draft.
std::size_t Limits::sliding_span() const {
    return window == SIZE_MAX ? 0 : blocks_for(window - 1 + longest_chunk - 1) + 1;
}

std::size_t Limits::bytes_for(std::size_t own_blocks) const {
    const auto [full, sliding, state] = budget.block_bytes.values;
    return own_blocks * full + std::min(own_blocks, sliding_span()) * sliding + state;
}

std::size_t Limits::cache_room(std::size_t prompt_size, std::size_t width) const {
    const auto room = [&](std::size_t for_each_block, std::size_t for_each_sequence) -> std::size_t {
        if (width * for_each_sequence > budget.bytes) return 0;
        if (for_each_block == 0) return SIZE_MAX;
        const std::size_t fitting = (budget.bytes - width * for_each_sequence) / for_each_block;
        const std::size_t shared = std::min(prompt_size / block_size, fitting);
        return (shared + (fitting - shared) / width) * block_size;
    };
    const auto [full, sliding, state] = budget.block_bytes.values;
    return std::max(room(full + sliding, state), room(full, state + sliding_span() * sliding));
}

}  // namespace vinostream
