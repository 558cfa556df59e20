#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "engine/engine.hpp"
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

    Engine& engine() { return engine_; }
    const Tokenizer& tokenizer() const { return tokenizer_; }
    GenerationConfig default_config() const;
    void set_default_config(const GenerationConfig& config);

    /// A valid request, to which a pipeline may still add a conditioning.
    RequestSpec prepare(const Prompt& prompt, const std::optional<GenerationConfig>& config) const;
    /// Queues all or none. `configs` is empty, or has one for each prompt.
    std::vector<GenerationHandle> submit_all(const std::vector<Prompt>& prompts,
                                             const std::vector<GenerationConfig>& configs);

    struct Scoring {
        GenerationHandle handle;
        std::shared_ptr<const std::vector<float>> scores;

        /// Waits for the scores.
        std::vector<float> result() const;
    };
    Scoring submit_scoring(const std::vector<Token>& tokens, const GenerationConfig& config, std::size_t start);

    /// Throws `std::invalid_argument` if the model does not see.
    std::shared_ptr<const VisionModel> vision_model() const;
    /// Replaces each mark in a prompt by the tokens that its picture takes.
    std::string expand_image_tokens(std::string_view text, const Pictures& pictures) const;
    /// For a request whose prompt spells these pictures.
    void attach(RequestSpec& spec, const Pictures& pictures) const;

private:
    std::vector<Token> tokenize(const Prompt& prompt, bool apply_chat_template) const;

    std::weak_ptr<const Model> model_;  ///< the engine owns it, and frees it on closing
    Tokenizer tokenizer_;
    ChatFormatter chat_formatter_;
    std::vector<Token> eos_tokens_;
    Engine engine_;
    mutable std::mutex mutex_;
    GenerationConfig defaults_;
};

}  // namespace vinostream
