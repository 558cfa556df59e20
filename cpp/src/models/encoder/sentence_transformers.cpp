#include "models/encoder/sentence_transformers.hpp"

#include "models/config.hpp"

namespace vinostream {
namespace {

/// The last part of a dotted name, whose packages change between versions.
std::string class_named(const Json& field) {
    const auto name = field.as<std::string>();
    return name.substr(name.rfind('.') + 1);
}

/// Whether an activation is `expected`, and not none at all.
bool is_activation(const Json& field, const std::string& expected) {
    if (!field.present() || class_named(field) == expected) return true;
    if (class_named(field) != "Identity") field.fail("is " + field.dump() + ", which is not supported");
    return false;
}

/// Older files have a flag for each mode.
Pooling read_pooling(const Json& config) {
    const Json field = config["pooling_mode"];
    std::vector<std::string> modes = field.as_list<std::string>();
    const std::pair<std::string, std::string> kFlags[] = {{"cls_token", "cls"},
                                                          {"mean_tokens", "mean"},
                                                          {"max_tokens", "max"},
                                                          {"mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
                                                          {"weightedmean_tokens", "weightedmean"},
                                                          {"lasttoken", "lasttoken"}};
    for (const auto& [flag, mode] : kFlags)
        if (!field.present() && config["pooling_mode_" + flag].value_or(false)) modes.push_back(mode);
    const std::optional<Pooling> pooling = modes.size() == 1 ? pooling_named(modes[0]) : std::nullopt;
    if (!pooling) field.fail("must be one mode that is supported, and not several or none");
    return *pooling;
}

}  // namespace

SentenceSettings::SentenceSettings(const ModelSource& source) {
    const Json transformer = source.settings("sentence_bert_config.json");
    const Json length =
        first_present(transformer["max_seq_length"], source.settings("tokenizer_config.json")["model_max_length"]);
    constexpr double kUnlimited = 1e9;  // transformers writes 1e30
    if (length.value_or(kUnlimited) < kUnlimited) max_length = length.dimension();
    lower_case = transformer["do_lower_case"].value_or(false);

    const Json general = source.settings("config_sentence_transformers.json"), prompts = general["prompts"];
    const auto prompt = [&](const std::vector<std::string>& names) {
        for (const std::string& name : names)
            if (auto text = prompts[name].value_or<std::string>(""); !text.empty()) return text;
        return std::string();
    };
    const auto usual = general["default_prompt_name"].value_or<std::string>("");
    query_prompt = prompt({prompts["query"].present() ? "query" : usual});
    document_prompt = prompt({"document", "passage", "corpus", prompts["document"].present() ? "" : usual});

    sigmoid = is_activation(
        first_present(first_present(general["activation_fn"], source.config["sentence_transformers"]["activation_fn"]),
                      source.config["sbert_ce_default_activation_function"]),
        "Sigmoid");
}

void SentenceSettings::read_modules(const ModelSource& source, std::size_t width) {
    if (std::error_code ignored; !exists(source.folder / "modules.json", ignored)) return;
    for (const Json& module : source.settings("modules.json").elements()) {
        const std::string type = class_named(module["type"]);
        const std::filesystem::path path = module["path"].as<std::string>(), folder = source.folder / path;
        if (path.has_parent_path() || path == "..") module["path"].fail("must name a folder beside this file");
        if (type == "Pooling" && !pooling) {
            const Json config = Json::load(folder / "config.json");
            pooling = read_pooling(config);
            pools_prompt = config["include_prompt"].value_or(true);
        } else if (type == "Dense" && pooling && !normalize) {
            const Json config = Json::load(folder / "config.json");
            refuse_if_set(config["use_residual"]);
            const Dense dense = Checkpoint(folder).dense("linear", config["out_features"].dimension(), width);
            width = dense_layers.emplace_back(dense, is_activation(config["activation_function"], "Tanh")).outputs();
        } else if (type == "Normalize" && pooling) {
            normalize = true;
        } else if (type != "Transformer" || !path.empty()) {
            module["type"].fail("is " + module["type"].dump() +
                                ", but only a Transformer, then Pooling, Dense and Normalize are supported");
        }
    }
}

}  // namespace vinostream
