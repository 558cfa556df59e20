#include "pipelines/text_generator.hpp"

#include <algorithm>
#include <stdexcept>

#include "models/vision/vision_model.hpp"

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

ChatTemplate template_in(const LLMOptions& options, const Tokenizer& tokenizer) {
    if (options.chat_formatter && options.chat_template)
        throw std::invalid_argument("give chat_formatter or chat_template, not both");
    if (const ChatFormatter& format = options.chat_formatter)
        return [format](const std::vector<Message>& messages, const GenerationConfig&) { return format(messages); };
    return tokenizer.has_chat_template() ? options.chat_template : nullptr;
}

}  // namespace

TextGenerator::TextGenerator(std::shared_ptr<Model> model, Tokenizer tokenizer, GenerationConfig defaults,
                             const LLMOptions& options, std::shared_ptr<Model> draft_model)
    : model_(model),
      tokenizer_(std::move(tokenizer)),
      prompts_(tokenizer_, template_in(options, tokenizer_)),
      schema_log_(options.schema_log),
      eos_tokens_(defaults.eos_token_id),
      engine_(model, tokenizer_, options.scheduler_config, draft_model),
      defaults_(std::move(defaults)),
      structures_(tokenizer_, engine_.model_info().vocabulary) {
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
    GenerationConfig checked = config;
    checked.continue_final_message = false;  // that depends on the prompt
    const RequestSpec trial = prepare(config.tools.empty() ? Prompt(std::vector<Token>{0}) : Prompt("Hello"), checked);
    const std::lock_guard lock(mutex_);
    defaults_ = trial.config;
    defaults_.template_data = config.template_data;
    defaults_.continue_final_message = config.continue_final_message;
}

RequestSpec TextGenerator::prepare(const Prompt& prompt, const std::optional<GenerationConfig>& config) const {
    engine_.require_open();
    RequestSpec spec{.config = config ? *config : default_config()};
    if (spec.config.eos_token_id.empty()) spec.config.eos_token_id = eos_tokens_;
    spec.config.validate();
    // First, so that the template is given no schema that is malformed or too large.
    const Grammars grammars = structures_.compile(spec.config, prompts_.call_format(prompt, spec.config));
    if (schema_log_) std::ranges::for_each(grammars.unenforced, schema_log_);
    const Pictures pictures = pictures_in(prompt);
    const auto expand = [&](const std::string& text) { return expand_image_tokens(text, pictures); };
    spec.prompt = prompts_.encode(prompt, spec.config, expand);
    spec.config.template_data.reset();  // the engine's thread must not be the one to run a caller's destructor
    if (!pictures.empty()) spec.conditioning = vision_model()->condition(spec.prompt, pictures);
    engine_.validate(spec);
    spec.structure = structures_.structure_of(grammars, spec.config, prompt, spec.prompt);
    const bool is_raw_text = !prompts_.is_chat(prompt, spec.config) && !tokenizer_.is_special(spec.prompt.back());
    spec.continues_text = is_raw_text || spec.config.continue_final_message || grammars.answer;
    return spec;
}

std::shared_ptr<const VisionModel> TextGenerator::vision_model() const {
    const std::shared_ptr<const Model> model = model_.lock();
    engine_.require_open();
    auto vision = std::dynamic_pointer_cast<const VisionModel>(model);
    if (!vision) throw std::invalid_argument("only a VLMPipeline takes pictures");
    return vision;
}

std::string TextGenerator::expand_image_tokens(std::string_view text, const Pictures& pictures) const {
    if (pictures.empty()) return std::string(text);
    const auto model = vision_model();
    std::string spelled;
    std::size_t marks = 0;
    for (std::size_t mark; (mark = text.find(kPictureMark)) != text.npos; ++marks) {
        spelled += text.substr(0, mark);
        text.remove_prefix(mark + kPictureMark.size());
        if (marks >= pictures.size()) continue;
        if (!pictures[marks]) throw std::invalid_argument("a picture is null");
        spelled += model->spell(*pictures[marks]);
    }
    if (marks != pictures.size())
        throw std::invalid_argument("the prompt has " + std::to_string(marks) + " of " + std::string(kPictureMark) +
                                    " for " + std::to_string(pictures.size()) + " pictures");
    return spelled.append(text);
}

Description TextGenerator::describe() const {
    Description description = engine_.describe();
    if (const auto vision = std::dynamic_pointer_cast<const VisionModel>(model_.lock()))
        description["encoded_tiles"] = vision->encoded_tiles();
    return description;
}

}  // namespace vinostream
