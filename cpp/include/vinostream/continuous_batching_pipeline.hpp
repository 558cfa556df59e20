#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "vinostream/llm_pipeline.hpp"

namespace vinostream {

/// The engine of `LLMPipeline` with no thread of its own: nothing happens between calls of `step`.
class ContinuousBatchingPipeline : public TextPipeline {
public:
    explicit ContinuousBatchingPipeline(const std::filesystem::path& folder, const LLMOptions& options = {});
    explicit ContinuousBatchingPipeline(std::shared_ptr<TextGenerator> generator);

    /// No two unfinished requests may have one id.
    GenerationHandle add_request(std::uint64_t request_id, const Prompt& prompt,
                                 const std::optional<GenerationConfig>& config = {});
    void step();
    /// Whether a `step` has anything to do.
    bool has_non_finished_requests() const;

    /// Steps until these prompts are answered. `configs` and `streamers` are empty, or have one for each prompt.
    std::vector<GenerationResult> generate(const std::vector<Prompt>& prompts,
                                           const std::vector<GenerationConfig>& configs = {},
                                           const std::vector<Streamer>& streamers = {});

private:
    struct OpenIds;

    std::shared_ptr<OpenIds> open_ids_;
};

}  // namespace vinostream
