// The Whisper pipeline, its transcripts and live transcription.

#include <pybind11/stl/filesystem.h>

#include <cstring>

#include "fields.hpp"
#include "gil.hpp"
#include "media/log_mel.hpp"
#include "speech/languages.hpp"
#include "stream.hpp"
#include "vinostream/whisper_pipeline.hpp"
#include "waker.hpp"

namespace vinostream::bindings {
namespace {

using Blocks = py::call_guard<WithoutGil>;
using Config = WhisperGenerationConfig;

/// Samples cross as the bytes of their floats, so that this module needs nothing of NumPy.
std::vector<float> to_samples(std::string_view bytes) {
    std::vector<float> samples(bytes.size() / sizeof(float));
    if (!samples.empty()) std::memcpy(samples.data(), bytes.data(), samples.size() * sizeof(float));
    return samples;
}

/// Its function gives the next block of samples, which is empty only at the end.
class PythonSource final : public AudioSource {
public:
    explicit PythonSource(py::object next_block) : next_block_(std::move(next_block)) {}

    std::size_t read(std::span<float> samples) override {
        if (const std::size_t count = block_->read(samples)) return count;
        {
            const WithGil gil;
            const py::bytes bytes = call_python(next_block_);
            block_ = make_audio_source(to_samples(bytes));
        }
        return block_->read(samples);
    }

private:
    PythonRef next_block_;
    std::shared_ptr<AudioSource> block_ = make_audio_source({});
};

Config make_config(const py::dict& fields) {
    const FieldReader read{fields};
    Config config;
    read("language", config.language);
    read("task", config.task);
    read("initial_prompt", config.initial_prompt);
    read("hotwords", config.hotwords);
    read("word_timestamps", config.word_timestamps);
    read("return_timestamps", config.return_timestamps);
    read("max_new_tokens", config.max_new_tokens);
    read("num_beams", config.num_beams);
    read("length_penalty", config.length_penalty);
    read("temperature", config.temperature);
    read("fallback_temperatures", config.fallback_temperatures);
    read("rng_seed", config.rng_seed);
    read("no_speech_threshold", config.no_speech_threshold);
    read("logprob_threshold", config.logprob_threshold);
    read("compression_ratio_threshold", config.compression_ratio_threshold);
    read("missed_speech_threshold", config.missed_speech_threshold);
    return config;
}

void bind_transcripts(py::module_& module) {
    py::class_<Word>(module, "Word")
        .def_readonly("start", &Word::start)
        .def_readonly("end", &Word::end)
        .def_readonly("text", &Word::text)
        .def_readonly("probability", &Word::probability);
    py::class_<Segment>(module, "Segment")
        .def_readonly("start", &Segment::start)
        .def_readonly("end", &Segment::end)
        .def_readonly("text", &Segment::text)
        .def_readonly("words", &Segment::words)
        .def_readonly("tokens", &Segment::tokens)
        .def_readonly("language", &Segment::language)
        .def_readonly("avg_logprob", &Segment::avg_logprob)
        .def_readonly("no_speech_prob", &Segment::no_speech_prob)
        .def_readonly("temperature", &Segment::temperature);
    py::class_<Transcript>(module, "Transcript")
        .def_readonly("text", &Transcript::text)
        .def_readonly("tokens", &Transcript::tokens)
        .def_readonly("segments", &Transcript::segments)
        .def_readonly("language", &Transcript::language)
        .def_readonly("language_probability", &Transcript::language_probability)
        .def_readonly("duration", &Transcript::duration)
        .def_readonly("status", &Transcript::status)
        .def_readonly("perf_metrics", &Transcript::perf_metrics);

    py::class_<TranscriptionHandle, GenerationHandle>(module, "TranscriptionHandle")
        .def("transcript_of", &TranscriptionHandle::transcript_of, Blocks());
    bind_stream<Segment, Transcript>(module, "SegmentStream");
}

void bind_live(py::module_& module) {
    using Live = LiveTranscriber;
    using Seconds = std::optional<double>;

    py::class_<LiveEvent>(module, "LiveEvent")
        .def_readonly("stable", &LiveEvent::stable)
        .def_readonly("tentative", &LiveEvent::tentative)
        .def_readonly("start", &LiveEvent::start)
        .def_readonly("end", &LiveEvent::end)
        .def_readonly("end_of_turn", &LiveEvent::end_of_turn)
        .def_readonly("language", &LiveEvent::language);
    py::class_<Live>(module, "LiveTranscriber")
        .def(
            "feed", [](Live& self, std::string_view bytes) { self.feed(to_samples(bytes)); }, Blocks())
        .def("finish", &Live::finish)
        .def("close", &Live::close)
        .def("read", &Live::read, Blocks())
        .def(
            "wait_writable", [](Live& self, Seconds time) { return self.wait_writable(Timeout(time)); }, Blocks())
        .def(
            "wait_readable", [](Live& self, Seconds time) { return self.wait_readable(Timeout(time)); }, Blocks())
        .def("wake_when_readable", [](Live& self, const Waker& waker, std::uint64_t waiter) {
            self.when_readable([waker, waiter] { waker.wake(waiter); });
        });
}

}  // namespace

void bind_speech(py::module_& module) {
    bind_transcripts(module);
    bind_live(module);

    py::class_<Config>(module, "WhisperGenerationConfig")
        .def(py::init(&make_config))
        .def("validate", &Config::validate);
    py::class_<WhisperPipeline>(module, "WhisperPipeline")
        .def_static(
            "load",
            [](const std::filesystem::path& folder, const ModelOptions& options, const SchedulerConfig& scheduler) {
                return std::make_unique<WhisperPipeline>(folder, options, scheduler);
            },
            Blocks())
        .def("submit",
             [](WhisperPipeline& self, py::object next_block, const Config& config, bool streamed) {
                 return self.submit(std::make_shared<PythonSource>(std::move(next_block)), config, streamed);
             })
        .def("stream",
             [](WhisperPipeline& self, py::object next_block, const Config& config) {
                 return self.stream(std::make_shared<PythonSource>(std::move(next_block)), config);
             })
        .def("live",
             [](WhisperPipeline& self, const Config& config, double end_of_turn_pause, double update_interval) {
                 return self.live(config, {end_of_turn_pause, update_interval});
             })
        .def("validate", &WhisperPipeline::validate)
        .def("get_tokenizer", &WhisperPipeline::get_tokenizer)
        .def("get_metrics", &WhisperPipeline::get_metrics)
        .def("describe", &WhisperPipeline::describe)
        .def("close", &WhisperPipeline::close, Blocks());

    module.def("language_name", [](std::string_view language) {
        return std::ranges::find(whisper_languages(), language_code(language), &LanguageName::code)->name;
    });
    module.def("log_mel", [](std::string_view bytes, std::size_t bins, std::size_t frames) {
        const std::vector<float> features = LogMel(bins)(to_samples(bytes), frames);
        return py::bytes(reinterpret_cast<const char*>(features.data()), features.size() * sizeof(float));
    });
}

}  // namespace vinostream::bindings
