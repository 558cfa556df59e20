#pragma once

#include "vinostream/model_options.hpp"
#include "vinostream/prompt.hpp"
#include "vinostream/stream.hpp"
#include "vinostream/streamer.hpp"

namespace vinostream {

class TextGenerator;

/// What the pipelines that write text have in common. Without a config, a call takes the pipeline's.
class TextPipeline {
public:
    virtual ~TextPipeline() = default;

    /// `configs` and `streamers` are empty, or have one for each prompt. With `return_exceptions`, a prompt that fails
    /// spoils no other. Without, its exception cancels them and is thrown.
    std::vector<Outcome<GenerationResult>> generate_batch(const std::vector<Prompt>& prompts,
                                                          const std::vector<GenerationConfig>& configs,
                                                          const std::vector<Streamer>& streamers,
                                                          bool return_exceptions);
    virtual TextStream stream(const Prompt& prompt, const std::optional<GenerationConfig>& config = {});
    /// Keep the handle: dropping it cancels the request.
    GenerationHandle submit(const Prompt& prompt, const std::optional<GenerationConfig>& config = {});

    Tokenizer get_tokenizer() const;
    GenerationConfig get_generation_config() const;
    void set_generation_config(const GenerationConfig& config);
    PipelineMetrics get_metrics() const;
    Description describe() const;
    /// Cancels every request and frees the model.
    void close();

protected:
    explicit TextPipeline(std::shared_ptr<TextGenerator> generator) : generator_(std::move(generator)) {}
    virtual void require_no_chat() const {}

    std::shared_ptr<TextGenerator> generator_;
    /// Drives an engine that has no thread.
    std::function<void()> step_;
};

}  // namespace vinostream
