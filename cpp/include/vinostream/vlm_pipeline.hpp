#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "vinostream/image.hpp"
#include "vinostream/llm_pipeline.hpp"

namespace vinostream {

struct VLMOptions {
    ModelOptions model;
    SchedulerConfig scheduler_config;
    /// The size to which a picture is scaled before it is cut into tiles; by default, the processor's. The time to
    /// the first token grows with its square.
    std::optional<std::size_t> longest_edge;
    /// For a model whose chat template C++ does not know. It must leave the pictures' marks in place.
    ChatFormatter chat_formatter;
    ChatTemplate chat_template;
    SchemaLog schema_log = {};
};

/// Text generation with a model that sees, such as SmolVLM. Pictures travel in messages, so every verb and every
/// `Chat` takes them: `vlm.generate(vlm.message("What is this?", {image}))`.
class VLMPipeline : public LLMPipeline {
public:
    explicit VLMPipeline(const std::filesystem::path& folder, const VLMOptions& options = {});

    /// A user's message. The pictures go before the text, or where it has a `kPictureMark` for each.
    Message message(const std::string& text, const std::vector<Image>& images) const;
    /// For messages of your own making. Even a tiny image becomes megabytes of tiles, so call `require_room` after
    /// each: it throws `std::invalid_argument` if the pictures cannot fit the context.
    std::shared_ptr<Picture> prepare(const Image& image) const;
    void require_room(const Pictures& pictures) const;
};

}  // namespace vinostream
