// Text to speech.

#include <pybind11/stl/filesystem.h>

#include "fields.hpp"
#include "items.hpp"
#include "models/voice/piper.hpp"
#include "stream/channel.hpp"
#include "vinostream/text2speech_pipeline.hpp"

namespace vinostream::bindings {
namespace {

SpeechGenerationConfig make_speech_config(const py::dict& fields) {
    const FieldReader read{fields};
    SpeechGenerationConfig config;
    read("speed", config.speed);
    read("speaker", config.speaker);
    read("rng_seed", config.rng_seed);
    if (!fields["pronunciations"].is_none()) read("pronunciations", config.pronunciations);
    read("markdown", config.markdown);
    read("keep_samples", config.keep_samples);
    return config;
}

py::bytes sample_bytes(const Speech& speech) {
    return {reinterpret_cast<const char*>(speech.samples.data()), speech.samples.size() * sizeof(float)};
}

/// Their offsets count characters, as Python does.
py::list word_tuples(const Speech& speech) {
    py::list words;
    std::size_t bytes = 0, characters = 0;
    for (const SpokenWord& word : speech.words) {
        for (; bytes < word.offset; ++bytes) characters += (speech.text[bytes] & 0xC0) != 0x80;
        words.append(py::make_tuple(word.start, word.end, word.text, characters));
    }
    return words;
}

void close_feed(TextFeed& feed, const py::object& error) {
    feed.close(error.is_none() ? nullptr : std::make_exception_ptr(PythonError(error)));
}

}  // namespace

void bind_voice(py::module_& module) {
    using Voice = Text2SpeechPipeline;

    py::class_<SpeechGenerationConfig>(module, "SpeechGenerationConfig")
        .def(py::init(&make_speech_config))
        .def("validate", &SpeechGenerationConfig::validate);
    py::class_<Speech>(module, "Speech")
        .def_property_readonly("samples", sample_bytes)
        .def_readonly("sample_rate", &Speech::sample_rate)
        .def_readonly("start", &Speech::start)
        .def_readonly("text", &Speech::text)
        .def_property_readonly("words", word_tuples)
        .def_readonly("warnings", &Speech::warnings)
        .def_readonly("status", &Speech::status)
        .def_readonly("perf_metrics", &Speech::perf_metrics);
    py::class_<Pronunciation>(module, "Pronunciation")
        .def_readonly("text", &Pronunciation::text)
        .def_readonly("phonemes", &Pronunciation::phonemes)
        .def_readonly("ids", &Pronunciation::ids);
    module.def("use_piper_package", use_piper_package);
    module.def("check_piper_language", check_piper_language, Blocks());
    module.def("check_piper_config", check_piper_config, Blocks());
    py::class_<TextFeed>(module, "TextFeed")
        .def(py::init())
        .def("write", &TextFeed::write)
        .def("flush", &TextFeed::flush)
        .def("close", close_feed)
        .def("wait_until_wanted", &TextFeed::wait_until_wanted, Blocks());
    bind_item_handle<SpeechHandle>(module, "SpeechHandle");
    bind_stream<SpeechStream>(module, "SpeechStream");
    bind_pipeline<Voice>(module, "Text2SpeechPipeline")
        .def(py::init(&new_without_gil<Voice, std::filesystem::path, ModelOptions>))
        .def("generate",
             py::overload_cast<const TextFeed&, const Voice::Config&, const SpeechStreamer&>(&Voice::generate),
             Blocks())
        .def("submit", &Voice::submit)
        .def("pronounce", &Voice::pronounce, Blocks())
        .def("sample_rate", &Voice::sample_rate)
        .def("language", &Voice::language)
        .def("speakers", &Voice::speakers)
        .def("validate", &Voice::validate);
}

}  // namespace vinostream::bindings
