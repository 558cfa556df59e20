#include "vinostream/llm_pipeline.hpp"

#include <stdexcept>

#include "pipelines/text_generator.hpp"
#include "stream/delivery.hpp"

namespace vinostream {
namespace {

std::optional<Message> as_turn(const Prompt& prompt) {
    if (const auto* text = std::get_if<std::string>(&prompt)) return Message{"user", *text};
    if (const auto* message = std::get_if<Message>(&prompt)) return *message;
    return {};
}

}  // namespace

struct LLMPipeline::ChatMode {
    std::mutex mutex;
    std::optional<Chat> chat;

    std::optional<Chat> get() {
        const std::lock_guard lock(mutex);
        return chat;
    }
    void set(std::optional<Chat> value) {
        const std::lock_guard lock(mutex);
        chat = std::move(value);
    }
    void require_off() {
        if (get())
            throw std::invalid_argument(
                "after start_chat, generate and stream take one text at a time: call finish_chat first");
    }
};

LLMPipeline::LLMPipeline(std::shared_ptr<TextGenerator> generator)
    : generator_(std::move(generator)), chat_mode_(std::make_shared<ChatMode>()) {
    generator_->engine().start();
}

GenerationResult LLMPipeline::generate(const Prompt& prompt, const std::optional<GenerationConfig>& config,
                                       const Streamer& streamer) {
    if (auto chat = chat_mode_->get(); chat && as_turn(prompt))
        return chat->generate(*as_turn(prompt), config, streamer);
    return std::move(generate(std::vector{prompt}, config, {streamer})[0]);
}

std::vector<GenerationResult> LLMPipeline::generate(const std::vector<Prompt>& prompts,
                                                    const std::optional<GenerationConfig>& config,
                                                    const std::vector<Streamer>& streamers) {
    const auto submit = [&] {
        chat_mode_->require_off();
        return generator_->submit_all(prompts, std::vector(prompts.size(), config ? *config : get_generation_config()));
    };
    return deliver(prompts.size(), submit, streamers, generator_->tokenizer());
}

TextStream LLMPipeline::stream(const Prompt& prompt, const std::optional<GenerationConfig>& config) {
    if (auto chat = chat_mode_->get(); chat && as_turn(prompt)) return chat->stream(*as_turn(prompt), config);
    return stream_text(submit(prompt, config));
}

GenerationHandle LLMPipeline::submit(const Prompt& prompt, const std::optional<GenerationConfig>& config) {
    chat_mode_->require_off();
    return generator_->engine().add(generator_->prepare(prompt, config));
}

std::vector<float> LLMPipeline::score(const std::vector<Token>& tokens, const GenerationConfig& config,
                                      std::size_t start) {
    return generator_->submit_scoring(tokens, config, start).result();
}

Chat LLMPipeline::chat(const std::optional<std::string>& system) {
    const auto submit = [generator = generator_](const std::vector<Message>& messages,
                                                 const std::optional<GenerationConfig>& config) {
        return generator->engine().add(generator->prepare(messages, config));
    };
    return {submit, generator_->tokenizer(), system};
}

void LLMPipeline::start_chat(const std::optional<std::string>& system) {
    chat_mode_->set(chat(system));
}

void LLMPipeline::finish_chat() {
    chat_mode_->set(std::nullopt);
}

Tokenizer LLMPipeline::get_tokenizer() const {
    return generator_->tokenizer();
}

GenerationConfig LLMPipeline::get_generation_config() const {
    return generator_->default_config();
}

void LLMPipeline::set_generation_config(const GenerationConfig& config) {
    generator_->set_default_config(config);
}

PipelineMetrics LLMPipeline::get_metrics() const {
    return generator_->engine().metrics();
}

Description LLMPipeline::describe() const {
    return generator_->engine().describe();
}

void LLMPipeline::close() {
    generator_->engine().close();
}

}  // namespace vinostream
