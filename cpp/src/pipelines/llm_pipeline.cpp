#include "vinostream/llm_pipeline.hpp"

#include <stdexcept>

#include "kernels/logits.hpp"
#include "pipelines/text_generator.hpp"
#include "stream/replies.hpp"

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
        chat.swap(value);
    }
};

LLMPipeline::LLMPipeline(std::shared_ptr<TextGenerator> generator)
    : TextPipeline(std::move(generator)), chat_mode_(std::make_shared<ChatMode>()) {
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
    return results_of(generate_batch(prompts, std::vector(prompts.size(), config ? *config : get_generation_config()),
                                     streamers, false));
}

TextStream LLMPipeline::stream(const Prompt& prompt, const std::optional<GenerationConfig>& config) {
    if (auto chat = chat_mode_->get(); chat && as_turn(prompt)) return chat->stream(*as_turn(prompt), config);
    return TextPipeline::stream(prompt, config);
}

void LLMPipeline::require_no_chat() const {
    if (chat_mode_->get())
        throw std::invalid_argument(
            "after start_chat, generate and stream take one text at a time, and submit none: call finish_chat first");
}

std::vector<float> LLMPipeline::score(const std::vector<Token>& tokens, const GenerationConfig& config,
                                      std::size_t start) {
    if (start == 0 || (start > tokens.size() && !tokens.empty()))
        throw std::invalid_argument("start must be from 1 to the number of tokens, not " + std::to_string(start));
    const auto scores = std::make_shared<std::vector<float>>();
    const auto note = [scores, tokens, is_contrast = config.dola_layers.has_value()](std::size_t position,
                                                                                     std::span<const float> logits) {
        if (position + 1 < tokens.size())
            scores->push_back(logits[tokens[position + 1]] - (is_contrast ? 0 : kernels::log_sum_exp(logits)));
    };
    const GenerationHandle handle = generator_->engine().add(
        {.prompt = tokens,
         .config = {.dola_layers = config.dola_layers, .dola_relative_top = config.dola_relative_top},
         .observer = note,
         .observe_from = start - 1,
         .prefill_only = true});
    if (handle.result().status != GenerationStatus::FINISHED)
        throw Error("the pipeline was closed while it was scoring");
    return *scores;
}

Chat LLMPipeline::chat(const std::optional<std::string>& system) {
    const auto submit = [generator = generator_](const std::vector<Message>& messages,
                                                 const std::optional<GenerationConfig>& config) {
        return generator->engine().add(generator->prepare(messages, config));
    };
    return {submit, generator_->tokenizer(), system};
}

void LLMPipeline::start_chat(const std::optional<std::string>& system) {
    chat_mode_->set(chat(system == "" ? std::nullopt : system));
}

void LLMPipeline::finish_chat() {
    chat_mode_->set(std::nullopt);
}

}  // namespace vinostream
