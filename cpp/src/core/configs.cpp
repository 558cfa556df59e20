#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>
#include <stdexcept>

#include "core/json.hpp"
#include "vinostream/errors.hpp"
#include "vinostream/generation_config.hpp"
#include "vinostream/scheduler_config.hpp"

namespace vinostream {
namespace {

void require(bool holds, const char* problem) {
    if (!holds) throw std::invalid_argument(problem);
}

void require(bool holds, const char* name, double value, const char* range) {
    if (holds && std::isfinite(value)) return;
    std::ostringstream message;
    message << name << " must be " << range << ", not " << value;
    throw std::invalid_argument(message.str());
}

void require_positive(const char* name, std::optional<std::size_t> count) {
    require(count != 0u, name, 0, "1 or more");
}

void validate_values(const GenerationConfig& config) {
    require_positive("max_new_tokens", config.max_new_tokens);
    require_positive("num_beams", config.num_beams);
    require_positive("num_beam_groups", config.num_beam_groups);
    require(config.diversity_penalty >= 0 && config.diversity_penalty <= 1e6, "diversity_penalty",
            config.diversity_penalty, "from 0 to 1e6");
    require(config.stop_criteria == "early" || config.stop_criteria == "heuristic" || config.stop_criteria == "never",
            R"(stop_criteria must be "early", "heuristic" or "never")");
    require_positive("num_return_sequences", config.num_return_sequences);
    require_positive("max_ngram_size", config.max_ngram_size);
    require_positive("num_assistant_tokens", config.num_assistant_tokens);
    require(config.temperature >= 0, "temperature", config.temperature, "0 or more");
    require(config.top_p > 0 && config.top_p <= 1, "top_p", config.top_p, "above 0 and at most 1");
    require(config.min_p >= 0 && config.min_p <= 1, "min_p", config.min_p, "from 0 to 1");
    // Beyond these, a logit that is divided or multiplied by it may overflow.
    require(config.repetition_penalty >= 1e-6 && config.repetition_penalty <= 1e6, "repetition_penalty",
            config.repetition_penalty, "above 0, from 1e-6 to 1e6");
    require(std::abs(config.presence_penalty) <= 2, "presence_penalty", config.presence_penalty, "from -2 to 2");
    require(std::abs(config.frequency_penalty) <= 2, "frequency_penalty", config.frequency_penalty, "from -2 to 2");
    require(true, "length_penalty", config.length_penalty, "a finite number");
    require(config.dola_relative_top >= 0 && config.dola_relative_top <= 1, "dola_relative_top",
            config.dola_relative_top, "from 0 to 1");
    for (const std::string& stop : config.stop_strings) require(!stop.empty(), "stop_strings holds an empty string");
    for (const auto& [token, bias] : config.logit_bias)
        require(bias < 1e30, "logit_bias holds a bias that is neither finite nor minus infinity");

    if (!config.dola_layers) return;
    if (const auto* name = std::get_if<std::string>(&*config.dola_layers)) {
        if (*name != "low" && *name != "high")
            throw std::invalid_argument(R"(dola_layers must be "low", "high" or a list of layers, not ")" + *name +
                                        '"');
    } else {
        require(!std::get<1>(*config.dola_layers).empty(), "dola_layers holds no candidate layer");
    }
}

void validate_combinations(const GenerationConfig& config) {
    require(!config.max_new_tokens || config.min_new_tokens <= *config.max_new_tokens,
            "min_new_tokens cannot be above max_new_tokens");
    require(config.num_beams % config.num_beam_groups == 0, "num_beam_groups must divide num_beams");
    require((config.num_beam_groups > 1) == (config.diversity_penalty > 0),
            "diversity_penalty above 0 and num_beam_groups above 1 need each other");
    if (config.num_beams == 1) {
        require(config.num_return_sequences == 1 || config.do_sample,
                "num_return_sequences above 1 needs do_sample or num_beams: greedy replies are all the same");
        return;
    }
    require(config.num_return_sequences <= config.num_beams, "num_return_sequences cannot be above num_beams");
    require(!config.do_sample, "num_beams cannot be combined with do_sample");
    require(!config.dola_layers, "num_beams cannot be combined with dola_layers");
    require(config.prompt_lookup != true, "num_beams cannot be combined with prompt_lookup");
}

void validate_constraint(const GenerationConfig& config) {
    const StructuredOutputConfig other = config.structured_output_config.value_or(StructuredOutputConfig());
    std::size_t given = config.choices.has_value();
    for (const auto* text :
         {&config.json_schema, &config.regex, &config.grammar, &other.json_schema, &other.regex, &other.grammar})
        given += text->has_value();
    require(given <= 1, "give only one of json_schema, regex, choices and grammar");
    require(!config.choices || !config.choices->empty(), "choices is empty, so no reply can match it");
}

void validate_tools(const GenerationConfig& config) {
    constexpr std::size_t kMostTools = 128, kLongestName = 128;
    require(config.tools.size() <= kMostTools, "tools has more entries than the limit of 128");
    const auto is_allowed = [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= ':') || c == '_';
    };
    std::set<std::string_view> names;
    for (const Tool& tool : config.tools) {
        if (tool.name.empty() || tool.name.size() > kLongestName || !std::ranges::all_of(tool.name, is_allowed))
            throw std::invalid_argument("tools[" + std::to_string(names.size()) +
                                        "]: a name is 1 to 128 letters, digits and any of _ - . / :");
        if (!names.insert(tool.name).second) throw std::invalid_argument("tools has two with the name " + tool.name);
    }
    const std::string& choice = config.tool_choice;
    require(choice != "required" || !names.empty(), R"(tool_choice is "required", but there are no tools)");
    if (choice != "auto" && choice != "none" && choice != "required" && !names.contains(choice))
        throw std::invalid_argument(
            R"(tool_choice must be "auto", "none", "required" or the name of one of the tools, not ")" + choice + '"');
}

template <class T>
void read(const Json& field, T& value) {
    value = field.value_or<T>(value);
}

}  // namespace

void GenerationConfig::validate() const {
    validate_values(*this);
    validate_combinations(*this);
    validate_constraint(*this);
    validate_tools(*this);
}

GenerationConfig GenerationConfig::from_folder(const std::filesystem::path& folder) {
    const std::filesystem::path file = folder / "generation_config.json";
    const Json json = Json::load_if_present(file);
    GenerationConfig config;

    config.eos_token_id = json["eos_token_id"].as_list<Token>();
    if (config.eos_token_id.empty())
        config.eos_token_id = Json::load_if_present(folder / "config.json")["eos_token_id"].as_list<Token>();
    config.stop_strings = json["stop_strings"].as_list<std::string>();
    if (json["max_new_tokens"].present()) config.max_new_tokens = json["max_new_tokens"].as<std::size_t>();
    read(json["min_new_tokens"], config.min_new_tokens);
    read(json["do_sample"], config.do_sample);
    read(json["temperature"], config.temperature);
    config.top_k = std::max<std::int64_t>(json["top_k"].value_or<std::int64_t>(0), 0);  // some write -1 for "all"
    read(json["top_p"], config.top_p);
    read(json["min_p"], config.min_p);
    read(json["repetition_penalty"], config.repetition_penalty);
    read(json["no_repeat_ngram_size"], config.no_repeat_ngram_size);
    read(json["num_beams"], config.num_beams);
    read(json["length_penalty"], config.length_penalty);
    read(json["num_return_sequences"], config.num_return_sequences);
    for (const Token token : json["suppress_tokens"].as_list<Token>()) config.logit_bias[token] = -INFINITY;

    try {
        validate_values(config);  // a combination is left to the request, whose options may mend it
    } catch (const std::invalid_argument& error) {
        throw ModelError(file, error.what());
    }
    return config;
}

void SchedulerConfig::validate() const {
    require_positive("max_num_batched_tokens", max_num_batched_tokens);
    require_positive("max_num_seqs", max_num_seqs);
    require_positive("num_kv_blocks", num_kv_blocks);
    require_positive("block_size", block_size);
    require(block_size <= 65536u, "block_size cannot be above 65536");
    if (cache_size) require(*cache_size > 0, "cache_size", *cache_size, "above 0");
    if (max_cache_size) require(*max_cache_size > 0, "max_cache_size", *max_cache_size, "above 0");
    require(!num_kv_blocks || !cache_size, "num_kv_blocks and cache_size both set the cache's size: give one of them");
}

}  // namespace vinostream
