#include "decoding/token_engine.hpp"

#include <ranges>
#include <stdexcept>
#include <string>

#include "decoding/dola.hpp"
#include "decoding/token_executor.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

using std::to_string;

template <class Tokens>
void require_in_vocabulary(const char* name, const Tokens& tokens, std::size_t vocabulary) {
    for (const Token token : tokens)
        if (token < 0 || token >= static_cast<Token>(vocabulary))
            throw std::invalid_argument(std::string(name) + " holds the token id " + to_string(token) +
                                        ", which is outside the vocabulary of " + to_string(vocabulary));
}

std::vector<std::size_t> early_layers(const GenerationConfig& config, const ModelInfo& model) {
    if (!config.dola_layers) return {};
    if (!model.has_early_logits)
        throw std::invalid_argument(
            "dola_layers needs the hidden states of early layers, which this model does not give");
    return dola_candidates(*config.dola_layers, model.layers, model.tied_embeddings);
}

std::shared_ptr<ReplyContext> make_context(Model& model, Tokenizer tokenizer, const Limits& limits) {
    const auto copy = [&model](CacheKind kind, BlockId from, BlockId to) { model.copy_block(kind, from, to); };
    const auto discard = [&model](CacheKind kind, BlockId block) { model.discard_block(kind, block); };
    return std::make_shared<ReplyContext>(
        ReplyContext{model.info(), limits, std::move(tokenizer), {limits.budget, copy, discard}});
}

}  // namespace

TokenEngine::TokenEngine(const std::shared_ptr<Model>& model, Tokenizer tokenizer, const SchedulerConfig& config,
                         const std::shared_ptr<Model>& draft_model)
    : TokenEngine(make_context(*model, std::move(tokenizer), Limits::choose(config, *model, draft_model.get())), model,
                  draft_model) {}

TokenEngine::TokenEngine(std::shared_ptr<ReplyContext> context, std::shared_ptr<Model> model,
                         const std::shared_ptr<Model>& draft_model)
    : Engine(std::make_unique<TokenExecutor>(context, std::move(model), draft_model),
             {context->limits.step_tokens, context->limits.sequences, context->limits.blocks,
              threads_of(context->model.description)}),
      context_(std::move(context)),
      looks_up_by_default_(context_->model.is_batch_invariant && !draft_model) {}

void TokenEngine::validate(const RequestSpec& spec) const {
    require_open();
    const auto& [model, limits, tokenizer, pool] = *context_;
    const GenerationConfig& config = spec.config;
    config.validate();
    if (spec.prompt.empty()) throw std::invalid_argument("the prompt is empty");
    require_in_vocabulary("the prompt", spec.prompt, model.vocabulary);
    require_in_vocabulary("eos_token_id", config.eos_token_id, model.vocabulary);
    require_in_vocabulary("stop_token_ids", config.stop_token_ids, model.vocabulary);
    require_in_vocabulary("logit_bias", std::views::keys(config.logit_bias), model.vocabulary);
    for (const std::string& stop : config.stop_strings)
        if (!utf8::is_valid(stop)) throw std::invalid_argument("stop_strings holds a string that is not UTF-8");
    if (spec.width() > limits.sequences)
        throw std::invalid_argument(std::string(config.num_beams > 1 ? "num_beams" : "num_return_sequences") + " is " +
                                    to_string(spec.width()) + ", but max_num_seqs and max_num_batched_tokens allow " +
                                    to_string(limits.sequences) + " sequences");
    early_layers(config, model);
}

GenerationHandle TokenEngine::add(RequestSpec spec) {
    validate(spec);
    const auto& [model, limits, tokenizer, pool] = *context_;
    spec.use_prefix_cache &= limits.prefix_caching;
    GenerationConfig& config = spec.config;
    spec.hides_drafts = !config.prompt_lookup.has_value() && looks_up_by_default_;
    if (spec.hides_drafts) config.prompt_lookup = true;
    // A special token has no text for a stop string to match, so its name stands for the token itself.
    for (const std::string& stop : config.stop_strings)
        if (const auto token = tokenizer.find_token(stop);
            token && tokenizer.is_special(*token) && *token < static_cast<Token>(model.vocabulary))
            config.stop_token_ids.push_back(*token);

    if (spec.structure.constraint) spec.structure.constraint->set_end_tokens(end_tokens(config));

    const auto channel =
        std::make_shared<ReplyChannel>(ReplyFormat{tokenizer, config.stop_strings, config.include_stop_str_in_output,
                                                   spec.continues_text, spec.structure.syntax, spec.structure.is_json},
                                       config.num_return_sequences);
    const std::size_t size = spec.prompt.size();
    channel->update_metrics([&](PerfMetrics& metrics) { metrics.num_input_tokens = size; });

    const std::size_t needed = size + (spec.prefill_only ? 0 : 1);
    const std::size_t available = std::min(model.context, limits.cache_room(size, spec.width()));
    if (needed <= available) {
        std::vector<std::size_t> layers = early_layers(config, model);
        Engine::add(std::make_unique<Reply>(std::move(spec), channel, context_, available - size, std::move(layers)));
    } else {
        const bool context_is_short = needed > model.context;
        channel->refuse("the prompt has " + to_string(size) + " tokens and needs room for " + to_string(needed) +
                        (context_is_short ? ", but the model's context holds " + to_string(model.context)
                                          : ", but the cache holds " + to_string(available) +
                                                ": raise cache_size or num_kv_blocks"));
    }
    return GenerationHandle(channel);
}

const ModelInfo& TokenEngine::model_info() const {
    return context_->model;
}

Description TokenEngine::describe() const {
    const Limits& limits = context_->limits;
    Description description = context_->model.description;
    description["context_length"] = context_->model.context;
    description["cache_size"] = static_cast<double>(limits.blocks * limits.block_bytes) / 1e9;
    description["num_kv_blocks"] = limits.blocks;
    description["block_size"] = limits.block_size;
    description["max_num_batched_tokens"] = limits.step_tokens;
    description["max_num_seqs"] = std::min(limits.sequences, limits.step_tokens);
    return description;
}

}  // namespace vinostream
