#include "vinostream/vlm_pipeline.hpp"

#include "models/registry.hpp"
#include "pipelines/text_generator.hpp"

namespace vinostream {

std::shared_ptr<TextGenerator> TextGenerator::load_vision(const std::filesystem::path& folder,
                                                          const VLMOptions& options) {
    options.scheduler_config.validate();
    std::shared_ptr<Model> model = load_vision_model(folder, options.model, options.longest_edge);
    const LLMOptions text_options{.scheduler_config = options.scheduler_config,
                                  .chat_formatter = options.chat_formatter};
    return std::make_shared<TextGenerator>(std::move(model), Tokenizer(folder), GenerationConfig::from_folder(folder),
                                           text_options);
}

VLMPipeline::VLMPipeline(const std::filesystem::path& folder, const VLMOptions& options)
    : VLMPipeline(TextGenerator::load_vision(folder, options)) {}

VLMPipeline::VLMPipeline(const std::shared_ptr<TextGenerator>& generator)
    : LLMPipeline(generator), generator_(generator) {}

Message VLMPipeline::message(const std::string& text, const std::vector<Image>& images) const {
    const bool has_marks = text.find(kPictureMark) != text.npos;
    Message message{"user", text};
    for (const Image& image : images) {
        message.pictures.push_back(generator_->vision_model()->prepare(image));
        if (!has_marks) message.content.insert(0, kPictureMark);
    }
    return message;
}

}  // namespace vinostream
