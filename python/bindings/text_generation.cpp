// Configs, and the engine behind the pipelines that write text.

#include <pybind11/stl/filesystem.h>

#include "fields.hpp"
#include "gil.hpp"
#include "pipelines/text_generator.hpp"
#include "stream.hpp"
#include "stream/delivery.hpp"

namespace vinostream::bindings {
namespace {

// Python's configs are plain dataclasses. These tables copy them field by field, in either direction.

template <class Visit>
void for_each_field(GenerationConfig& config, Visit visit) {
    visit("max_new_tokens", config.max_new_tokens);
    visit("min_new_tokens", config.min_new_tokens);
    visit("eos_token_id", config.eos_token_id);
    visit("ignore_eos", config.ignore_eos);
    visit("stop_strings", config.stop_strings);
    visit("stop_token_ids", config.stop_token_ids);
    visit("include_stop_str_in_output", config.include_stop_str_in_output);
    visit("do_sample", config.do_sample);
    visit("temperature", config.temperature);
    visit("top_k", config.top_k);
    visit("top_p", config.top_p);
    visit("min_p", config.min_p);
    visit("rng_seed", config.rng_seed);
    visit("repetition_penalty", config.repetition_penalty);
    visit("presence_penalty", config.presence_penalty);
    visit("frequency_penalty", config.frequency_penalty);
    visit("no_repeat_ngram_size", config.no_repeat_ngram_size);
    visit("logit_bias", config.logit_bias);
    visit("logprobs", config.logprobs);
    visit("num_beams", config.num_beams);
    visit("length_penalty", config.length_penalty);
    visit("num_return_sequences", config.num_return_sequences);
    visit("prompt_lookup", config.prompt_lookup);
    visit("max_ngram_size", config.max_ngram_size);
    visit("num_assistant_tokens", config.num_assistant_tokens);
    visit("dola_layers", config.dola_layers);
    visit("dola_relative_top", config.dola_relative_top);
    visit("apply_chat_template", config.apply_chat_template);
}

template <class Visit>
void for_each_field(SchedulerConfig& config, Visit visit) {
    visit("max_num_batched_tokens", config.max_num_batched_tokens);
    visit("max_num_seqs", config.max_num_seqs);
    visit("num_kv_blocks", config.num_kv_blocks);
    visit("block_size", config.block_size);
    visit("cache_size", config.cache_size);
    visit("enable_prefix_caching", config.enable_prefix_caching);
}

template <class Visit>
void for_each_field(ModelOptions& options, Visit visit) {
    visit("device", options.device);
    visit("weights", options.weights);
    visit("kernels", options.kernels);
    visit("threads", options.threads);
}

template <class Config>
Config from_fields(const py::dict& fields) {
    Config config;
    for_each_field(config, FieldReader{fields});
    return config;
}

py::dict fields_of(GenerationConfig config) {
    py::dict fields;
    for_each_field(config, [&](const char* name, const auto& field) { fields[name] = field; });
    return fields;
}

}  // namespace

void bind_text_generation(py::module_& module) {
    using Blocks = py::call_guard<WithoutGil>;
    using Path = std::filesystem::path;
    using Tokens = std::vector<Token>;

    py::class_<GenerationConfig>(module, "GenerationConfig")
        .def(py::init(&from_fields<GenerationConfig>))
        .def("validate", &GenerationConfig::validate)
        .def_static("fields_from_folder",
                    [](const Path& folder) { return fields_of(GenerationConfig::from_folder(folder)); });
    py::class_<SchedulerConfig>(module, "SchedulerConfig")
        .def(py::init(&from_fields<SchedulerConfig>))
        .def("validate", &SchedulerConfig::validate);
    py::class_<ModelOptions>(module, "ModelOptions").def(py::init(&from_fields<ModelOptions>));

    py::class_<RequestSpec>(module, "Request");  // NOLINT(bugprone-unused-raii)
    py::class_<TextGenerator::Scoring>(module, "Scoring")
        .def_readonly("handle", &TextGenerator::Scoring::handle)
        .def("scores", [](const TextGenerator::Scoring& self) { return self.result(); });

    py::class_<TextGenerator, std::shared_ptr<TextGenerator>>(module, "TextGenerator")
        .def_static(
            "load",
            [](const Path& folder, const ModelOptions& options, const SchedulerConfig& scheduler,
               const std::optional<Path>& draft) {
                return TextGenerator::load(folder, {options, scheduler, draft});
            },
            Blocks())
        .def("get_tokenizer", [](const TextGenerator& self) { return self.tokenizer(); })
        .def("default_config", [](const TextGenerator& self) { return fields_of(self.default_config()); })
        .def("prepare", [](const TextGenerator& self, const Tokens& tokens,
                           const GenerationConfig& config) { return self.prepare(tokens, config); })
        .def("submit", [](TextGenerator& self, const RequestSpec& spec) { return self.engine().add(spec); })
        .def("submit_scoring", &TextGenerator::submit_scoring)
        .def("start", [](TextGenerator& self) { self.engine().start(); })
        .def(
            "step", [](TextGenerator& self) { self.engine().step(); }, Blocks())
        .def("has_requests", [](TextGenerator& self) { return self.engine().has_requests(); })
        .def("get_metrics", [](TextGenerator& self) { return self.engine().metrics(); })
        .def("describe", [](TextGenerator& self) { return self.engine().describe(); })
        .def(
            "close", [](TextGenerator& self) { self.engine().close(); }, Blocks());

    bind_stream<std::string, GenerationResult>(module, "TextStream");
    module.def("stream_text", stream_text);
}

}  // namespace vinostream::bindings
