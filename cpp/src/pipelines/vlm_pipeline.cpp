#include "vinostream/vlm_pipeline.hpp"

#include "models/registry.hpp"
#include "pipelines/text_generator.hpp"

namespace vinostream {

std::shared_ptr<TextGenerator> TextGenerator::load_vision(const std::filesystem::path& folder,
                                                          const VLMOptions& options) {
    options.scheduler_config.validate();
    std::shared_ptr<Model> model = load_vision_model(folder, options.model, options.longest_edge);
    const LLMOptions text_options{.scheduler_config = options.scheduler_config,
                                  .chat_formatter = options.chat_formatter,
                                  .chat_template = options.chat_template,
                                  .schema_log = options.schema_log};
    return std::make_shared<TextGenerator>(std::move(model), Tokenizer(folder), GenerationConfig::from_folder(folder),
                                           text_options);
}

VLMPipeline::VLMPipeline(const std::filesystem::path& folder, const VLMOptions& options)
    : LLMPipeline(TextGenerator::load_vision(folder, options)) {}

Message VLMPipeline::message(const std::string& text, const std::vector<Image>& images) const {
    Message message{"user", text};
    for (const Image& image : images) {
        message.pictures.push_back(prepare(image));
        require_room(message.pictures);
        if (text.find(kPictureMark) == text.npos) message.content.insert(0, kPictureMark);
    }
    return message;
}

std::shared_ptr<Picture> VLMPipeline::prepare(const Image& image) const {
    return generator_->vision_model()->prepare(image);
}

void VLMPipeline::require_room(const Pictures& pictures) const {
    std::string marks;
    for (std::size_t i = 0; i < pictures.size(); ++i) marks += kPictureMark;
    const std::string text = generator_->expand_image_tokens(marks, pictures);
    std::size_t tokens = 0;
    for (std::size_t at = 0; (at = text.find(kPictureMark, at)) != text.npos; ++at) ++tokens;
    if (const std::size_t context = generator_->engine().model_info().context; tokens > context)
        throw std::invalid_argument("the first " + std::to_string(pictures.size()) + " pictures need " +
                                    std::to_string(tokens) + " tokens, but the context has " + std::to_string(context) +
                                    ": give fewer, or set a smaller longest_edge");
}

}  // namespace vinostream
