// The speech pipelines, their transcripts and live transcription.

#include <pybind11/stl/filesystem.h>

#include <cstring>

#include "fields.hpp"
#include "media/downmix.hpp"
#include "media/fbank.hpp"
#include "media/log_mel.hpp"
#include "models/registry.hpp"
#include "models/speech/parakeet/model.hpp"
#include "models/speech/silero.hpp"
#include "models/speech/smart_turn.hpp"
#include "speech/edit_distance.hpp"
#include "speech/languages.hpp"
#include "streaming.hpp"
#include "vinostream/errors.hpp"
#include "vinostream/whisper_pipeline.hpp"

namespace vinostream::bindings {
namespace {

using Config = WhisperGenerationConfig;

/// Samples cross as the bytes of their floats, so that this module needs nothing of NumPy.
std::vector<float> to_samples(std::string_view bytes) {
    std::vector<float> samples(bytes.size() / sizeof(float));
    if (!samples.empty()) std::memcpy(samples.data(), bytes.data(), samples.size() * sizeof(float));
    return samples;
}

py::bytes to_bytes(const std::vector<float>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

ASRModelProvider to_provider(const py::function& provider) {
    return [provider = PythonRef(provider)](ASRRole role, const std::string& need, const auto& load) {
        const WithGil gil;
        const py::cpp_function without_gil([&](const std::filesystem::path& folder) {
            const WithoutGil released;
            load(folder);
        });
        const py::object name = call_python(provider, role, need, without_gil);
        // Python returns its error, since one that it raised would pass through C++ like a KeyboardInterrupt.
        if (!py::isinstance<py::str>(name)) throw ModelError(std::string(py::str(name)));
        return py::cast<std::string>(name);
    };
}

/// Reads one of Python's `Source`s, whose calls are handed a function that says whether the request has ended.
class PythonSource final : public AudioSource {
public:
    explicit PythonSource(const py::object& source)
        : source_(source), seconds_(source.attr("seconds").cast<std::optional<double>>()) {}

    std::size_t read(std::span<float> samples) override {
        if (const std::size_t count = block_->read(samples); count > 0 || !source_) return count;
        const WithGil gil;
        const py::bytes bytes = call("next_block");
        block_ = make_audio_source(to_samples(bytes));
        if (py::len(bytes) == 0) source_.reset();  // here, so that the event loop need not wait for the GIL
        return block_->read(samples);
    }
    std::vector<std::shared_ptr<AudioSource>> open_channels() override {
        const WithGil gil;
        std::vector<std::shared_ptr<AudioSource>> channels;
        for (const py::handle channel : call("open_channels"))
            channels.push_back(std::make_shared<PythonSource>(py::reinterpret_borrow<py::object>(channel)));
        source_.reset();
        return channels;
    }
    void cancel() override { *cancelled_ = true; }
    std::optional<double> known_seconds() const override { return seconds_; }
    /// Python has sought to the start of the range already.
    std::size_t skip_samples(std::size_t count) override { return count; }

private:
    py::object call(const char* method) const {
        const py::object function = source_->get().attr(method);
        return call_python(function, py::cpp_function([cancelled = cancelled_] { return cancelled->load(); }));
    }

    const std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
    std::optional<PythonRef> source_;
    const std::optional<double> seconds_;
    std::shared_ptr<AudioSource> block_ = make_audio_source({});
};

Config make_config(const py::dict& fields) {
    const FieldReader read{fields};
    Config config;
    read("language", config.language);
    read("languages", config.languages);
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
    read("vad_threshold", config.vad_threshold);
    read("no_speech_threshold", config.no_speech_threshold);
    read("logprob_threshold", config.logprob_threshold);
    read("compression_ratio_threshold", config.compression_ratio_threshold);
    read("missed_speech_threshold", config.missed_speech_threshold);
    read("start", config.start);
    read("diarize", config.diarize);
    if (const auto count = fields["num_speakers"].cast<std::optional<std::pair<std::size_t, std::size_t>>>())
        config.num_speakers = {count->first, count->second};
    for (const auto& [name, bytes] : fields["known_speakers"].cast<std::map<std::string, std::string>>())
        config.known_speakers[name] = to_samples(bytes);
    if (fields["split"].cast<bool>()) config.channels = Channels::split;
    return config;
}

LiveOptions live_options(const py::dict& fields) {
    const FieldReader read{fields};
    LiveOptions options;
    read("end_of_turn_pause", options.end_of_turn_pause);
    read("update_interval", options.update_interval);
    read("short_pause", options.short_pause);
    read("max_turn_pause", options.max_turn_pause);
    read("one_speaker", options.one_speaker);
    if (!fields["turn_judge"].is_none())
        options.turn_judge = [judge = PythonRef(fields["turn_judge"])](const std::string& text) {
            const WithGil gil;
            return call_python(judge, text).cast<std::optional<double>>();
        };
    return options;
}

/// For each of `before`, its place in `after`.
std::vector<std::optional<std::size_t>> match_ids(const std::vector<std::size_t>& before,
                                                  const std::vector<std::size_t>& after) {
    std::vector<Symbol> first, second;
    for (const std::size_t id : before) first.push_back({id});
    for (const std::size_t id : after) second.push_back({id});
    std::vector<std::optional<std::size_t>> places(before.size());
    for (const auto [i, j] : match_sequences(first, second)) places[i] = j;
    return places;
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
        .def_readonly("temperature", &Segment::temperature)
        .def_readonly("speaker", &Segment::speaker)
        .def_readonly("model", &Segment::model);
    py::class_<Transcript>(module, "Transcript")
        .def_readonly("text", &Transcript::text)
        .def_readonly("tokens", &Transcript::tokens)
        .def_readonly("segments", &Transcript::segments)
        .def_readonly("language", &Transcript::language)
        .def_readonly("language_probability", &Transcript::language_probability)
        .def_readonly("duration", &Transcript::duration)
        .def_readonly("status", &Transcript::status)
        .def_readonly("warnings", &Transcript::warnings)
        .def_readonly("model", &Transcript::model)
        .def_readonly("perf_metrics", &Transcript::perf_metrics);

    py::class_<TranscriptionHandle, GenerationHandle>(module, "TranscriptionHandle")
        .def("result", &TranscriptionHandle::result, Blocks());
    bind_stream<SegmentStream>(module, "SegmentStream");
}

void bind_live(py::module_& module) {
    using Live = LiveTranscriber;

    py::class_<LiveEvent>(module, "LiveEvent")
        .def_readonly("stable", &LiveEvent::stable)
        .def_readonly("tentative", &LiveEvent::tentative)
        .def_readonly("start", &LiveEvent::start)
        .def_readonly("end", &LiveEvent::end)
        .def_readonly("end_of_turn", &LiveEvent::end_of_turn)
        .def_readonly("language", &LiveEvent::language)
        .def_readonly("speech_started", &LiveEvent::speech_started)
        .def_readonly("speech_stopped", &LiveEvent::speech_stopped)
        .def_readonly("paused", &LiveEvent::paused)
        .def_readonly("warnings", &LiveEvent::warnings)
        .def_readonly("speaker", &LiveEvent::speaker);
    py::class_<Live>(module, "LiveTranscriber")
        .def(
            "feed", [](Live& self, std::string_view bytes) { self.feed(to_samples(bytes)); }, Blocks())
        .def("finish", &Live::finish)
        .def("close", &Live::close)
        .def("read", &Live::read, Blocks())
        .def("can_read", [](Live& self) { return self.wait_readable(std::chrono::seconds(0)); })
        .def("wake_when_readable", wake_when_readable<Live>);
}

}  // namespace

void bind_speech(py::module_& module) {
    bind_transcripts(module);
    bind_live(module);

    py::class_<Config>(module, "WhisperGenerationConfig")
        .def(py::init(&make_config))
        .def("validate", &Config::validate);
    py::class_<AudioInput>(module, "AudioInput").def(py::init([](const py::object& source) {
        return AudioInput(std::make_shared<PythonSource>(source));
    }));
    py::class_<Downmix>(module, "Downmix")
        .def(py::init<std::size_t, std::size_t>())
        .def("weights", [](Downmix& self, std::string_view bytes) { return self.weights(to_samples(bytes)); });
    py::class_<VadModel>(module, "Vad")
        .def(py::init(&make_silero_vad))
        .def("probabilities", [](VadModel& self, std::string_view bytes) {
            std::vector<float> samples = to_samples(bytes);
            samples.resize(samples.size() / VadModel::kChunkSamples * VadModel::kChunkSamples);
            const WithoutGil released;
            return self.probabilities(samples);
        });
    py::enum_<ASRRole>(module, "ASRRole")
        .value("detector", ASRRole::detector)
        .value("parakeet", ASRRole::parakeet)
        .value("whisper", ASRRole::whisper)
        .value("live_whisper", ASRRole::live_whisper);
    bind_pipeline<ASRPipeline>(module, "ASRPipeline")
        .def(py::init([](const py::function& provider, const ModelOptions& options, const SchedulerConfig& scheduler) {
            return new_without_gil<ASRPipeline>(to_provider(provider), options, scheduler);
        }))
        .def(py::init(&new_without_gil<ASRPipeline, std::filesystem::path, ModelOptions, SchedulerConfig>))
        .def("generate",
             py::overload_cast<const AudioInput&, const ASRPipeline::Config&, const Streamer&>(&ASRPipeline::generate),
             Blocks())
        .def("submit", [](ASRPipeline& self, const AudioInput& audio,
                          const Config& config) { return self.submit(audio, config); })
        .def("align", &ASRPipeline::align, Blocks())
        .def("live",
             [](ASRPipeline& self, const Config& config, const py::dict& fields) {
                 const LiveOptions options = live_options(fields);
                 const Blocking blocking;
                 return self.live(config, options);
             })
        .def("load_speaker_models", &ASRPipeline::load_speaker_models, Blocks())
        .def("preload", &ASRPipeline::preload, Blocks())
        .def("get_languages", &ASRPipeline::get_languages)
        .def("validate", &ASRPipeline::validate);
    py::class_<WhisperPipeline, ASRPipeline, Holder<WhisperPipeline>>(module, "WhisperPipeline")
        .def(py::init(&new_without_gil<WhisperPipeline, std::filesystem::path, ModelOptions, SchedulerConfig>));

    module.def("match_sequences", &match_ids, py::call_guard<WithoutGil>());
    module.def("language_name", [](std::string_view language) {
        return std::ranges::find(whisper_languages(), language_code(language), &LanguageName::code)->name;
    });
    module.def("language_codes", [] {
        std::vector<std::string_view> codes;
        for (const LanguageName& language : whisper_languages()) codes.push_back(language.code);
        return codes;
    });
    module.def("log_mel", [](std::string_view bytes, std::size_t bins, std::size_t frames) {
        return to_bytes(LogMel(bins)(to_samples(bytes), frames));
    });
    module.def("fbank", [](std::string_view bytes, const std::vector<std::size_t>& frames, bool is_wespeaker) {
        return to_bytes(Fbank(is_wespeaker ? Fbank::Style::wespeaker : Fbank::Style::kaldi)(to_samples(bytes), frames));
    });
    py::class_<TurnModel>(module, "TurnModel")
        .def(py::init([] { return load_smart_turn({}); }))
        .def("probability",
             [](TurnModel& self, std::string_view bytes) { return self.probability(to_samples(bytes)); });
    module.def("parakeet_frames", [](const std::filesystem::path& folder, const ModelOptions& options,
                                     std::string_view bytes, std::size_t kept) {
        const auto model = load_parakeet(folder, options);
        parakeet::Utterance utterance = model->front_end()(to_samples(bytes));
        if (kept > 0) {  // from a first pass
            utterance.context = std::make_shared<parakeet::LeftContext>();
            parakeet::Utterance first = utterance;
            model->encode(std::array{&first});
            utterance.kept = kept;
        }
        model->encode(std::array{&utterance});
        return to_bytes(utterance.values);
    });
}

}  // namespace vinostream::bindings
