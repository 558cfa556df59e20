#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "vinostream/chat.hpp"
#include "vinostream/scheduler_config.hpp"
#include "vinostream/text_pipeline.hpp"

namespace vinostream {

struct LLMOptions {
    ModelOptions model;
    SchedulerConfig scheduler_config;
    /// The folder of a smaller model with the same vocabulary, for speculative decoding.
    std::optional<std::filesystem::path> draft_model;
    /// For a model whose chat template C++ does not know. Give one of the two.
    ChatFormatter chat_formatter;
    ChatTemplate chat_template;
    SchemaLog schema_log = {};
};

/// Text generation. Any thread may call it, and calls that overlap share batches. Without a config, a call takes the
/// pipeline's. Copies share the model; when the last copy and the last `Chat` are gone, open requests are cancelled.
class LLMPipeline : public TextPipeline {
public:
    explicit LLMPipeline(const std::filesystem::path& folder, const LLMOptions& options = {});
    explicit LLMPipeline(std::shared_ptr<TextGenerator> generator);

    GenerationResult generate(const Prompt& prompt, const std::optional<GenerationConfig>& config = {},
                              const Streamer& streamer = {});
    /// `streamers` is empty, or has one for each prompt.
    std::vector<GenerationResult> generate(const std::vector<Prompt>& prompts,
                                           const std::optional<GenerationConfig>& config = {},
                                           const std::vector<Streamer>& streamers = {});
    TextStream stream(const Prompt& prompt, const std::optional<GenerationConfig>& config = {}) override;

    /// The log-probability of each token from `start` on. Of `config`, only the DoLa options count.
    std::vector<float> score(const std::vector<Token>& tokens, const GenerationConfig& config = {},
                             std::size_t start = 1);

    Chat chat(const std::optional<std::string>& system = {});
    /// Between the two, `generate` and `stream` are turns of one chat, and take text only. An empty `system` is none.
    void start_chat(const std::optional<std::string>& system = {});
    void finish_chat();

private:
    struct ChatMode;

    void require_no_chat() const override;

    std::shared_ptr<ChatMode> chat_mode_;
};

}  // namespace vinostream
