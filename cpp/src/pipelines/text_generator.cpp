#include "pipelines/text_generator.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/logits.hpp"

namespace vinostream {
namespace {

Pictures pictures_in(const Prompt& prompt) {
    if (const auto* message = std::get_if<Message>(&prompt)) return message->pictures;
    Pictures pictures;
    if (const auto* messages = std::get_if<std::vector<Message>>(&prompt))
        for (const Message& message : *messages)
            pictures.insert(pictures.end(), message.pictures.begin(), message.pictures.end());
    return pictures;
}

}  // namespace

TextGenerator::TextGenerator(std::shared_ptr<Model> model, Tokenizer tokenizer, GenerationConfig defaults,
                             const LLMOptions& options, std::shared_ptr<Model> draft_model)
    : model_(model),
      tokenizer_(std::move(tokenizer)),
      chat_formatter_(options.chat_formatter),
      eos_tokens_(defaults.eos_token_id),
      engine_(std::move(model), tokenizer_, options.scheduler_config, std::move(draft_model)),
      defaults_(std::move(defaults)) {
    if (const auto eos = tokenizer_.get_eos_token_id(); eos && eos_tokens_.empty()) eos_tokens_ = {*eos};
    // Some checkpoints name an end token that their model cannot make. That is no fault of any request.
    const auto vocabulary = static_cast<Token>(engine_.model_info().vocabulary);
    std::erase_if(eos_tokens_, [&](Token token) { return token < 0 || token >= vocabulary; });
    defaults_.eos_token_id = eos_tokens_;
}

GenerationConfig TextGenerator::default_config() const {
    const std::lock_guard lock(mutex_);
    return defaults_;
}

void TextGenerator::set_default_config(const GenerationConfig& config) {
    const RequestSpec trial = prepare(std::vector<Token>{0}, config);
    const std::lock_guard lock(mutex_);
    defaults_ = trial.config;
}

RequestSpec TextGenerator::prepare(const Prompt& prompt, const std::optional<GenerationConfig>& config) const {
    engine_.require_open();
    RequestSpec spec{.config = config ? *config : default_config()};
    if (spec.config.eos_token_id.empty()) spec.config.eos_token_id = eos_tokens_;
    spec.prompt = tokenize(prompt, spec.config.apply_chat_template);
    attach(spec, pictures_in(prompt));
    engine_.validate(spec);
    return spec;
}

std::vector<Token> TextGenerator::tokenize(const Prompt& prompt, bool apply_chat_template) const {
    if (const auto* tokens = std::get_if<std::vector<Token>>(&prompt)) return *tokens;
    if (const auto* text = std::get_if<std::string>(&prompt))
        return tokenize(Message{"user", *text}, apply_chat_template);
    if (const auto* message = std::get_if<Message>(&prompt)) {
        if (message->content.empty()) throw std::invalid_argument("the prompt is empty");
        if (!apply_chat_template || !(chat_formatter_ || tokenizer_.has_chat_template()))
            return tokenizer_.encode(expand_image_tokens(message->content, message->pictures));
        return tokenize(std::vector{*message}, true);
    }
    const auto& messages = std::get<std::vector<Message>>(prompt);
    if (messages.empty()) throw std::invalid_argument("the prompt is empty");
    if (!apply_chat_template) throw std::invalid_argument("messages need apply_chat_template");
    const std::string text = chat_formatter_ ? chat_formatter_(messages) : tokenizer_.apply_chat_template(messages);
    // The template writes the special tokens itself.
    return tokenizer_.encode(expand_image_tokens(text, pictures_in(prompt)),
                             /*add_special_tokens=*/false);
}

std::vector<GenerationHandle> TextGenerator::submit_all(const std::vector<Prompt>& prompts,
                                                        const std::vector<GenerationConfig>& configs) {
    if (!configs.empty() && configs.size() != prompts.size())
        throw std::invalid_argument("there must be one generation config for each prompt");
    std::vector<RequestSpec> specs;
    for (std::size_t i = 0; i < prompts.size(); ++i)
        specs.push_back(prepare(prompts[i], configs.empty() ? std::nullopt : std::optional(configs[i])));
    std::vector<GenerationHandle> handles;
    for (RequestSpec& spec : specs) handles.push_back(engine_.add(std::move(spec)));
    return handles;
}

TextGenerator::Scoring TextGenerator::submit_scoring(const std::vector<Token>& tokens, const GenerationConfig& config,
                                                     std::size_t start) {
    if (start == 0 || (start > tokens.size() && !tokens.empty()))
        throw std::invalid_argument("start must be from 1 to the number of tokens, not " + std::to_string(start));
    const auto scores = std::make_shared<std::vector<float>>();
    const auto note = [scores, tokens, is_contrast = config.dola_layers.has_value()](std::size_t position,
                                                                                     std::span<const float> logits) {
        if (position + 1 < tokens.size())
            scores->push_back(logits[tokens[position + 1]] - (is_contrast ? 0 : kernels::log_sum_exp(logits)));
    };
    return {engine_.add({.prompt = tokens,
                         .config = {.dola_layers = config.dola_layers, .dola_relative_top = config.dola_relative_top},
                         .observer = note,
                         .observe_from = start - 1,
                         .prefill_only = true}),
            scores};
}

std::vector<float> TextGenerator::Scoring::result() const {
    if (handle.result().status != GenerationStatus::FINISHED)
        throw Error("the pipeline was closed while it was scoring");
    return *scores;
}

}  // namespace vinostream
