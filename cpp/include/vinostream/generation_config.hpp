#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "vinostream/token.hpp"
#include "vinostream/tools.hpp"

namespace vinostream {

/// Whatever a caller has for its own `ChatTemplate`. The library only carries it there.
using TemplateData = std::shared_ptr<const void>;

/// "low", "high", or the layers themselves. Layer 0 is the embedding's output.
using DolaLayers = std::variant<std::string, std::vector<std::size_t>>;

/// OpenVINO GenAI's spelling of three options of `GenerationConfig`.
struct StructuredOutputConfig {
    std::optional<std::string> json_schema = {};
    std::optional<std::string> regex = {};
    std::optional<std::string> grammar = {};

    bool operator==(const StructuredOutputConfig&) const = default;
};

/// How a reply is decoded. To start from the model's own settings, change a pipeline's `get_generation_config()`.
struct GenerationConfig {
    /// By default, the room that is left in the context and the cache.
    std::optional<std::size_t> max_new_tokens;
    /// End tokens are ruled out until the reply is this long.
    std::size_t min_new_tokens = 0;
    /// The model's own end tokens. A pipeline fills them in if there are none.
    std::vector<Token> eos_token_id;
    /// Goes on past `eos_token_id`. Stop strings and `stop_token_ids` stay in force.
    bool ignore_eos = false;
    std::vector<std::string> stop_strings;
    std::vector<Token> stop_token_ids;
    bool include_stop_str_in_output = false;

    bool do_sample = false;
    /// 0 is greedy.
    double temperature = 1;
    /// 0 keeps every token.
    std::size_t top_k = 0;
    double top_p = 1;
    double min_p = 0;
    /// By default, a new one for each request.
    std::optional<std::uint64_t> rng_seed;

    double repetition_penalty = 1;
    double presence_penalty = 0;
    double frequency_penalty = 0;
    std::size_t no_repeat_ngram_size = 0;
    std::map<Token, double> logit_bias;
    /// How many of the likeliest tokens to list at each position, in `top_log_probs`.
    std::size_t logprobs = 0;

    std::size_t num_beams = 1;
    double length_penalty = 1;
    /// Divides the beams. A token costs a beam `diversity_penalty` for each beam of an earlier group that takes it too.
    std::size_t num_beam_groups = 1;
    double diversity_penalty = 0;
    /// When a group with enough finished beams ends: "early" at once, "heuristic" when no running beam is better now,
    /// and "never" when none could become so.
    std::string stop_criteria = "heuristic";
    std::size_t num_return_sequences = 1;

    /// Drafts tokens by finding the end of the text earlier in it. By default it does where that can change no token,
    /// unless there is a draft model.
    std::optional<bool> prompt_lookup = {};
    std::size_t max_ngram_size = 8;
    /// The longest draft. Below it, the length follows how many drafted tokens are accepted.
    std::size_t num_assistant_tokens = 15;

    std::optional<DolaLayers> dola_layers;
    double dola_relative_top = 0.1;

    bool apply_chat_template = true;
    TemplateData template_data = {};
    /// The reply goes on with the last message, which is the assistant's.
    bool continue_final_message = false;
    /// Moves thinking from `text` to `reasoning`.
    bool parse_reasoning = false;

    /// At most one of these five constrains the answer. A grammar is in Lark or GBNF.
    std::optional<std::string> json_schema = {};
    std::optional<std::string> regex = {};
    std::optional<std::vector<std::string>> choices = {};
    std::optional<std::string> grammar = {};
    std::optional<StructuredOutputConfig> structured_output_config = {};

    std::vector<Tool> tools = {};
    /// "auto", "none", "required", or the name of the one tool to call.
    std::string tool_choice = "auto";
    bool parallel_tool_calls = true;

    /// Reads a model's `generation_config.json`, and its `config.json` for the end tokens if need be.
    static GenerationConfig from_folder(const std::filesystem::path& folder);

    /// Throws a `std::invalid_argument` that names a bad value or combination.
    void validate() const;

    bool operator==(const GenerationConfig&) const = default;
};

}  // namespace vinostream
