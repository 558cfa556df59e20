#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "constraints/structure.hpp"
#include "decoding/token_engine.hpp"
#include "text/prompt.hpp"
#include "vinostream/vlm_pipeline.hpp"

namespace vinostream {

class VisionModel;

/// What the pipelines that write text have in common: an engine, and the way from a prompt to a request for it.
class TextGenerator {
public:
    /// The engine is not started.
    TextGenerator(std::shared_ptr<Model> model, Tokenizer tokenizer, GenerationConfig defaults,
                  const LLMOptions& options = {}, std::shared_ptr<Model> draft_model = nullptr);
    static std::shared_ptr<TextGenerator> load(const std::filesystem::path& folder, const LLMOptions& options);
    static std::shared_ptr<TextGenerator> load_vision(const std::filesystem::path& folder, const VLMOptions& options);

    TokenEngine& engine() { return engine_; }
    const Tokenizer& tokenizer() const { return tokenizer_; }
    GenerationConfig default_config() const;
    void set_default_config(const GenerationConfig& config);

    /// A valid request.
    RequestSpec prepare(const Prompt& prompt, const std::optional<GenerationConfig>& config) const;
    Description describe() const;

    /// Throws `std::invalid_argument` if the model does not see.
    std::shared_ptr<const VisionModel> vision_model() const;
    /// Replaces each mark in a prompt by the tokens that its picture takes.
    std::string expand_image_tokens(std::string_view text, const Pictures& pictures) const;

private:
    std::weak_ptr<const Model> model_;  ///< the engine owns it, and frees it on closing
    Tokenizer tokenizer_;
    PromptEncoder prompts_;
    SchemaLog schema_log_;
    std::vector<Token> eos_tokens_;
    TokenEngine engine_;
    mutable std::mutex mutex_;
    GenerationConfig defaults_;
    StructureCompiler structures_;
};

}  // namespace vinostream
