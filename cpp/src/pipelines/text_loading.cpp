// The constructors that read a model. They stand apart so that the pipelines link without OpenVINO, on a fake model.

#include <algorithm>
#include <stdexcept>

#include "core/json.hpp"
#include "models/registry.hpp"
#include "pipelines/text_generator.hpp"
#include "vinostream/continuous_batching_pipeline.hpp"

namespace vinostream {
namespace {

void require_same_vocabulary(const Tokenizer& main, const Tokenizer& draft) {
    const auto differ = [](const std::string& how) {
        throw std::invalid_argument("draft_model has another vocabulary than the model: " + how);
    };
    if (main.get_vocab_size() != draft.get_vocab_size())
        differ(std::to_string(draft.get_vocab_size()) + " tokens against " + std::to_string(main.get_vocab_size()));
    for (Token token = 0; token < static_cast<Token>(main.get_vocab_size()); ++token)
        if (main.token_bytes(token) != draft.token_bytes(token)) differ("token " + std::to_string(token) + " differs");
}

/// Qwen3.5 comes with no generation config. Its text config names the end of a text, and its tokenizer that of a turn.
GenerationConfig read_defaults(const std::filesystem::path& folder, const Tokenizer& tokenizer) {
    GenerationConfig defaults = GenerationConfig::from_folder(folder);
    std::vector<Token>& ends = defaults.eos_token_id;
    if (!ends.empty()) return defaults;
    ends = Json::load(folder / "config.json")["text_config"]["eos_token_id"].as_list<Token>();
    if (const auto end = tokenizer.get_eos_token_id(); end && !std::ranges::count(ends, *end)) ends.push_back(*end);
    return defaults;
}

}  // namespace

std::shared_ptr<TextGenerator> TextGenerator::load(const std::filesystem::path& folder, const LLMOptions& options) {
    options.scheduler_config.validate();
    std::shared_ptr<Model> model = load_language_model(folder, options.model);
    const Tokenizer tokenizer(folder);
    std::shared_ptr<Model> draft_model;
    if (options.draft_model) {
        require_same_vocabulary(tokenizer, Tokenizer(*options.draft_model));
        ModelOptions of_draft = options.model;
        of_draft.adapter.reset();
        draft_model = load_language_model(*options.draft_model, of_draft);
    }
    return std::make_shared<TextGenerator>(std::move(model), tokenizer, read_defaults(folder, tokenizer), options,
                                           std::move(draft_model));
}

LLMPipeline::LLMPipeline(const std::filesystem::path& folder, const LLMOptions& options)
    : LLMPipeline(TextGenerator::load(folder, options)) {}

ContinuousBatchingPipeline::ContinuousBatchingPipeline(const std::filesystem::path& folder, const LLMOptions& options)
    : ContinuousBatchingPipeline(TextGenerator::load(folder, options)) {}

}  // namespace vinostream
