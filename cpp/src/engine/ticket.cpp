#include "engine/ticket.hpp"

#include <ranges>
#include <stdexcept>
#include <string>

#include "decoding/dola.hpp"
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

}  // namespace

void validate_request(const RequestSpec& spec, const ModelInfo& model, const Limits& limits) {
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

Ticket make_ticket(RequestSpec spec, const ModelInfo& model, const Limits& limits, const Tokenizer& tokenizer) {
    validate_request(spec, model, limits);
    GenerationConfig& config = spec.config;
    // A special token has no text for a stop string to match, so its name stands for the token itself.
    for (const std::string& stop : config.stop_strings)
        if (const auto token = tokenizer.find_token(stop);
            token && tokenizer.is_special(*token) && *token < static_cast<Token>(model.vocabulary))
            config.stop_token_ids.push_back(*token);

    Ticket ticket{.channel = std::make_shared<Channel>(
                      ReplyFormat{tokenizer, config.stop_strings, config.include_stop_str_in_output},
                      config.num_return_sequences),
                  .early_layers = early_layers(config, model)};
    if (model.long_above > 0) ticket.long_above = model.long_above;
    const std::size_t size = spec.prompt.size();
    ticket.channel->update_metrics([&](PerfMetrics& metrics) { metrics.num_input_tokens = size; });

    const std::size_t needed = size + (spec.prefill_only ? 0 : 1);
    const std::size_t available = std::min(model.context, limits.cache_room(size, spec.width()));
    if (needed <= available) {
        ticket.room = available - size;
    } else {
        const bool context_is_short = needed > model.context;
        ticket.channel->refuse("the prompt has " + to_string(size) + " tokens and needs room for " + to_string(needed) +
                               (context_is_short ? ", but the model's context holds " + to_string(model.context)
                                                 : ", but the cache holds " + to_string(available) +
                                                       ": raise cache_size or num_kv_blocks"));
    }
    ticket.spec = std::move(spec);
    return ticket;
}

}  // namespace vinostream
