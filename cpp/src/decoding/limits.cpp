#include "decoding/limits.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "platform/limits.hpp"

namespace vinostream {
namespace {

std::size_t short_step(const ModelInfo& model) {
    constexpr double kStepSeconds = 0.28;
    const auto entry = model.description.find("threads");
    const std::size_t* threads = entry == model.description.end() ? nullptr : std::get_if<std::size_t>(&entry->second);
    const double tokens = kStepSeconds * model.operations_per_thread * static_cast<double>(threads ? *threads : 2) /
                          (2 * static_cast<double>(std::max<std::size_t>(model.parameters, 1)));
    // Below 32 tokens, a step's time goes into reading the weights.
    return static_cast<std::size_t>(std::clamp(tokens, 32.0, 1024.0)) / 16 * 16;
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
    limits.block_bytes = model.block_bytes(limits.block_size);
    if (draft_model) limits.block_bytes += draft_model->block_bytes(limits.block_size);

    const std::size_t fit_in_memory = std::min<std::size_t>(memory_limit() / limits.block_bytes, 1U << 30);
    if (config.num_kv_blocks || config.cache_size) {
        const std::string name = config.cache_size ? "cache_size" : "num_kv_blocks";
        const double blocks = config.cache_size ? *config.cache_size * 1e9 / static_cast<double>(limits.block_bytes)
                                                : static_cast<double>(*config.num_kv_blocks);
        if (blocks < 1)
            throw std::invalid_argument(name + " is below one block, of " + std::to_string(limits.block_bytes) +
                                        " bytes");
        if (blocks > static_cast<double>(fit_in_memory))
            throw std::invalid_argument(name + " asks for more than the " + std::to_string(memory_limit() / 1000000) +
                                        " MB of memory that there is");
        limits.blocks = limits.retained_blocks = static_cast<std::size_t>(blocks);
    } else {
        // Untouched blocks cost nothing, so there are enough for a crowd. The prefix cache alone fills one context.
        const std::size_t context = (model.info().context + limits.block_size - 1) / limits.block_size;
        const std::size_t wanted = std::max(2 * context, 32768 / limits.block_size);
        limits.blocks = std::max<std::size_t>(std::min(wanted, fit_in_memory / 3), 1);
        limits.retained_blocks = context;
    }
    return limits;
}

std::size_t Limits::cache_room(std::size_t prompt_size, std::size_t width) const {
    const std::size_t shared = std::min(prompt_size / block_size, blocks);
    return (shared + (blocks - shared) / width) * block_size;
}

}  // namespace vinostream
