// The members of TextGenerator that only a model with a vision tower needs.

#include <stdexcept>

#include "models/vision/vision_model.hpp"
#include "pipelines/text_generator.hpp"

namespace vinostream {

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

void TextGenerator::attach(RequestSpec& spec, const Pictures& pictures) const {
    if (!pictures.empty()) spec.conditioning = vision_model()->condition(spec.prompt, pictures);
}

}  // namespace vinostream
