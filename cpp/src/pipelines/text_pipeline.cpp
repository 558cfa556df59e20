#include "vinostream/text_pipeline.hpp"

#include "pipelines/text_generator.hpp"
#include "stream/replies.hpp"

namespace vinostream {

std::vector<Outcome<GenerationResult>> TextPipeline::generate_batch(const std::vector<Prompt>& prompts,
                                                                    const std::vector<GenerationConfig>& configs,
                                                                    const std::vector<Streamer>& streamers,
                                                                    bool return_exceptions) {
    const auto prepare = [&](std::size_t i) {
        require_no_chat();
        require_one_each("generation_config", configs.size(), prompts.size());
        RequestSpec spec = generator_->prepare(prompts[i], configs.empty() ? std::nullopt : std::optional(configs[i]));
        if (prompts.size() > 1) spec.priority = Priority::bulk;
        return [this, spec = std::move(spec)]() mutable { return generator_->engine().add(std::move(spec)); };
    };
    return deliver({prompts.size(), prepare, streamers, return_exceptions, step_}, generator_->tokenizer());
}

TextStream TextPipeline::stream(const Prompt& prompt, const std::optional<GenerationConfig>& config) {
    return stream_text(submit(prompt, config));
}

GenerationHandle TextPipeline::submit(const Prompt& prompt, const std::optional<GenerationConfig>& config) {
    require_no_chat();
    return generator_->engine().add(generator_->prepare(prompt, config));
}

Tokenizer TextPipeline::get_tokenizer() const {
    return generator_->tokenizer();
}

GenerationConfig TextPipeline::get_generation_config() const {
    return generator_->default_config();
}

void TextPipeline::set_generation_config(const GenerationConfig& config) {
    generator_->set_default_config(config);
}

PipelineMetrics TextPipeline::get_metrics() const {
    return generator_->engine().metrics();
}

Description TextPipeline::describe() const {
    return generator_->describe();
}

void TextPipeline::close() {
    generator_->engine().close();
}

}  // namespace vinostream
