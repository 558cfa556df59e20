// Configs, and the pipelines that write text.

#include <pybind11/stl/filesystem.h>

#include "fields.hpp"
#include "models/vision/picture_store.hpp"
#include "streaming.hpp"
#include "text/prompt.hpp"
#include "vinostream/continuous_batching_pipeline.hpp"
#include "vinostream/vlm_pipeline.hpp"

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
    visit("num_beam_groups", config.num_beam_groups);
    visit("diversity_penalty", config.diversity_penalty);
    visit("stop_criteria", config.stop_criteria);
    visit("num_return_sequences", config.num_return_sequences);
    visit("prompt_lookup", config.prompt_lookup);
    visit("max_ngram_size", config.max_ngram_size);
    visit("num_assistant_tokens", config.num_assistant_tokens);
    visit("dola_layers", config.dola_layers);
    visit("dola_relative_top", config.dola_relative_top);
    visit("apply_chat_template", config.apply_chat_template);
    visit("continue_final_message", config.continue_final_message);
    visit("parse_reasoning", config.parse_reasoning);
    visit("json_schema", config.json_schema);
    visit("regex", config.regex);
    visit("choices", config.choices);
    visit("grammar", config.grammar);
    visit("tool_choice", config.tool_choice);
    visit("parallel_tool_calls", config.parallel_tool_calls);
}

template <class Visit>
void for_each_field(SchedulerConfig& config, Visit visit) {
    visit("max_num_batched_tokens", config.max_num_batched_tokens);
    visit("max_num_seqs", config.max_num_seqs);
    visit("num_kv_blocks", config.num_kv_blocks);
    visit("block_size", config.block_size);
    visit("cache_size", config.cache_size);
    visit("enable_prefix_caching", config.enable_prefix_caching);
    visit("max_cache_size", config.max_cache_size);
}

template <class Visit>
void for_each_field(ModelOptions& options, Visit visit) {
    visit("device", options.device);
    visit("weights", options.weights);
    visit("kernels", options.kernels);
    visit("threads", options.threads);
    visit("adapter", options.adapter);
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

TemplateData wrap(const py::object& data) {
    return data.is_none() ? TemplateData() : PythonRef(data);
}

ChatTemplate template_of(py::object render) {
    return
        [render = PythonRef(std::move(render))](const std::vector<Message>& messages, const GenerationConfig& config) {
            const WithGil gil;
            return call_python(render, std::vector(messages), std::vector(config.tools),
                               PythonRef::unwrap(config.template_data))
                .cast<std::string>();
        };
}

/// Python's logging says each thing once.
SchemaLog log_of(py::object log) {
    return [log = PythonRef(std::move(log))](const std::string& message) {
        const WithGil gil;
        call_python(log, message);
    };
}

using Path = std::filesystem::path;
using Tokens = std::vector<Token>;
using OptionalConfig = std::optional<GenerationConfig>;

template <class Pipeline>
Pipeline* load(const Path& folder, py::object render, py::object log, const ModelOptions& model,
               const SchedulerConfig& scheduler, const std::optional<Path>& draft) {
    return new_without_gil<Pipeline>(
        folder, LLMOptions{model, scheduler, draft, {}, template_of(std::move(render)), log_of(std::move(log))});
}

void bind_prompts(py::module_& module) {
    module.attr("MAX_IMAGE_PIXELS") = Image::kMaxPixels;
    module.attr("MAX_IMAGE_SIDE") = Image::kMaxSide;
    module.attr("PICTURE_MARK") = kPictureMark;
    // A picture never changes for its caller, so a copy of a chat's history may share it.
    py::class_<Picture, std::shared_ptr<Picture>>(module, "Picture")
        .def("__deepcopy__", [](const py::object& self, const py::object&) { return self; })
        .def("__repr__",
             [](const Picture& self) { return "<picture of " + std::to_string(self.embeddings.size()) + " tiles>"; });
    py::class_<Tool>(module, "Tool")
        .def(py::init<std::string, std::string, std::string, bool>())
        .def_readonly("name", &Tool::name)
        .def_readonly("description", &Tool::description)
        .def_readonly("parameters", &Tool::parameters);
    py::class_<Message>(module, "Message")
        .def(py::init(
            [](std::string role, std::string content, Pictures pictures, const py::object& data, Tokens tokens) {
                return Message{std::move(role), std::move(content), std::move(pictures), wrap(data), std::move(tokens)};
            }))
        .def_readonly("role", &Message::role)
        .def_readonly("content", &Message::content)
        .def_property_readonly("data", [](const Message& self) { return PythonRef::unwrap(self.template_data); })
        .def_readwrite("tool_calls", &Message::tool_calls)
        .def_readwrite("reasoning", &Message::reasoning)
        .def_readwrite("tool_call_id", &Message::tool_call_id)
        .def_readwrite("name", &Message::name);
    py::class_<PromptEncoder>(module, "PromptEncoder")
        .def(py::init([](const Tokenizer& tokenizer, py::object render) {
            return new PromptEncoder(tokenizer,
                                     tokenizer.has_chat_template() ? template_of(std::move(render)) : nullptr);
        }))
        .def(
            "encode",
            [](const PromptEncoder& self, const Prompt& prompt, const GenerationConfig& config) {
                return self.encode(prompt, config);
            },
            Blocks());
}

void bind_pipelines(py::module_& module) {
    bind_stream<TextStream>(module, "TextStream");
    py::class_<Chat, Holder<Chat>>(module, "Chat")
        .def("generate", py::overload_cast<const Message&, const OptionalConfig&, const Streamer&>(&Chat::generate),
             Blocks())
        .def("stream", py::overload_cast<const Message&, const OptionalConfig&>(&Chat::stream), Blocks())
        .def("resume", &Chat::resume, Blocks())
        .def("resume_stream", &Chat::resume_stream, Blocks())
        .def("pending_calls", &Chat::pending_calls, Blocks())
        .def("add_result", &Chat::add_result, Blocks())
        .def("drop_turn", &Chat::drop_turn, Blocks())
        .def("history", &Chat::history, Blocks())
        .def("set_history", &Chat::set_history, Blocks())
        .def("keep", &Chat::keep, Blocks());

    bind_pipeline<TextPipeline>(module, "TextPipeline")
        .def("submit", &TextPipeline::submit, Blocks())
        .def("default_config", [](const TextPipeline& self) { return fields_of(self.get_generation_config()); });
    using Batching = ContinuousBatchingPipeline;
    py::class_<Batching, TextPipeline, Holder<Batching>>(module, "ContinuousBatchingPipeline")
        .def(py::init(&load<Batching>))
        .def(
            "generate",
            [](Batching& self, const Prompt& prompt, const GenerationConfig& config, const Streamer& streamer) {
                return self.generate({prompt}, {config}, {streamer})[0];
            },
            Blocks())
        .def("step", &Batching::step, Blocks())
        .def("has_non_finished_requests", &Batching::has_non_finished_requests);
    using LLM = LLMPipeline;
    py::class_<LLM, TextPipeline, Holder<LLM>>(module, "LLMPipeline")
        .def(py::init(&load<LLM>))
        .def("generate", py::overload_cast<const Prompt&, const OptionalConfig&, const Streamer&>(&LLM::generate),
             Blocks())
        .def("score", &LLM::score, Blocks())
        .def("chat", &LLM::chat)
        .def("start_chat", &LLM::start_chat, Blocks())
        .def("finish_chat", &LLM::finish_chat, Blocks());
    py::class_<VLMPipeline, LLM, Holder<VLMPipeline>>(module, "VLMPipeline")
        .def(py::init([](const Path& folder, py::object render, py::object log, const ModelOptions& model,
                         const SchedulerConfig& scheduler, std::optional<std::size_t> longest_edge) {
            return new_without_gil<VLMPipeline>(
                folder,
                VLMOptions{model, scheduler, longest_edge, {}, template_of(std::move(render)), log_of(std::move(log))});
        }))
        .def(
            "prepare",
            [](const VLMPipeline& self, std::size_t height, std::size_t width, std::string_view rgb) {
                return self.prepare({height, width, {rgb.begin(), rgb.end()}});
            },
            Blocks())
        .def("require_room", &VLMPipeline::require_room);
}

}  // namespace

void bind_text_generation(py::module_& module) {
    py::class_<GenerationConfig>(module, "GenerationConfig")
        .def(py::init([](const py::dict& fields) {
            auto config = from_fields<GenerationConfig>(fields);
            config.template_data = wrap(fields["chat_template_kwargs"]);
            FieldReader{fields}("tools", config.tools);
            return config;
        }))
        .def("validate", &GenerationConfig::validate)
        .def_static("fields_from_folder",
                    [](const Path& folder) { return fields_of(GenerationConfig::from_folder(folder)); });
    py::class_<SchedulerConfig>(module, "SchedulerConfig")
        .def(py::init(&from_fields<SchedulerConfig>))
        .def("validate", &SchedulerConfig::validate);
    py::class_<ModelOptions>(module, "ModelOptions").def(py::init(&from_fields<ModelOptions>));
    bind_prompts(module);
    bind_pipelines(module);
}

}  // namespace vinostream::bindings
