#include "vinostream/asr_pipeline.hpp"

#include "models/registry.hpp"
#include "models/speech/parakeet/alphabet.hpp"
#include "models/speech/silero.hpp"
#include "models/speech/smart_turn.hpp"
#include "models/speech/speaker_networks.hpp"
#include "models/speech/whisper/recognizer.hpp"
#include "speech/script.hpp"
#include "speech/transcriber.hpp"
#include "stream/replies.hpp"
#include "vinostream/errors.hpp"
#include "vinostream/whisper_pipeline.hpp"

namespace vinostream {
namespace {

class SegmentSource final : public StreamSource<Segment, Transcript> {
public:
    explicit SegmentSource(std::shared_ptr<Transcription> transcription) : transcription_(std::move(transcription)) {}

    std::optional<Segment> take() override {
        // A window's segments are stored before its tokens are published, so none is missed after this read.
        for (const GenerationOutput& news : channel().read()) published_ += news.tokens.size();
        if (tokens_taken_ == published_) return std::nullopt;
        std::optional<Segment> segment = transcription_->segment(taken_++);
        tokens_taken_ += segment->tokens.size();
        return segment;
    }

    Transcript whole_result() override { return transcription_->transcript(channel().result()); }

    Transcript taken_result(GenerationStatus status) override {
        return transcription_->transcript(channel().result(Cut{status, tokens_taken_}));
    }

private:
    ReplyChannel& channel() const { return *transcription_->channel(); }

    std::shared_ptr<Transcription> transcription_;
    std::size_t taken_ = 0, tokens_taken_ = 0, published_ = 0;
};

std::unique_ptr<Recognizer> load_whisper(const std::filesystem::path& folder, const ModelOptions& options,
                                         const SchedulerConfig& scheduler_config) {
    scheduler_config.validate();
    return make_whisper_recognizer(load_speech_model(folder, options), folder, scheduler_config);
}

}  // namespace

TranscriptionHandle::TranscriptionHandle(std::shared_ptr<Transcription> transcription)
    : GenerationHandle(transcription->channel()), transcription_(std::move(transcription)) {}

Transcript TranscriptionHandle::result(Timeout timeout) const {
    return transcript_of(GenerationHandle::result(timeout));
}

Transcript TranscriptionHandle::transcript_of(const GenerationResult& reply) const {
    return transcription_->transcript(reply);
}

ASRPipeline::ASRPipeline(const std::filesystem::path& folder, const ModelOptions& options,
                         const SchedulerConfig& scheduler_config)
    : ASRPipeline(std::make_shared<ModelRouter>(load_recognizer(folder, options, scheduler_config)), options) {}

ASRPipeline::ASRPipeline(const ASRModelProvider& provider, const ModelOptions& options,
                         const SchedulerConfig& scheduler_config)
    : ASRPipeline(
          std::make_shared<ModelRouter>(
              provider,
              [=](const std::filesystem::path& folder) { return load_recognizer(folder, options, scheduler_config); },
              options.device == "CPU" ? parakeet::spelled_languages() : std::vector<std::string>()),
          options) {}

ASRPipeline::ASRPipeline(std::shared_ptr<ModelRouter> router, const ModelOptions& options)
    : options_(options), transcriber_(std::make_shared<Transcriber>(std::move(router), make_silero_vad, [options] {
          return load_smart_turn(options);
      })) {}

WhisperPipeline::WhisperPipeline(const std::filesystem::path& folder, const ModelOptions& options,
                                 const SchedulerConfig& scheduler_config)
    : ASRPipeline(std::make_shared<ModelRouter>(load_whisper(folder, options, scheduler_config)), options) {}

ASRPipeline::~ASRPipeline() {
    close();
}

Transcript ASRPipeline::generate(const AudioInput& audio, const Config& config, const Streamer& streamer) {
    return generate(std::vector{audio}, config, std::vector{streamer}).front();
}

std::vector<Transcript> ASRPipeline::generate(const std::vector<AudioInput>& batch, const Config& config,
                                              const std::vector<Streamer>& streamers) {
    return results_of(generate_batch(
        batch, std::vector(config ? batch.size() : 0, config.value_or(WhisperGenerationConfig())), streamers, false));
}

std::vector<Outcome<Transcript>> ASRPipeline::generate_batch(const std::vector<AudioInput>& batch,
                                                             const std::vector<WhisperGenerationConfig>& configs,
                                                             const std::vector<Streamer>& streamers,
                                                             bool return_exceptions) {
    std::vector<std::shared_ptr<Transcription>> transcriptions(batch.size());
    const auto prepare = [&](std::size_t i) {
        require_one_each("generation_config", configs.size(), batch.size());
        return [&, i, config = resolve(configs.empty() ? Config() : configs[i])] {
            const Pace pace = i < streamers.size() && streamers[i] ? Pace::kTokens : Pace::kWhole;
            const Priority priority = batch.size() > 1 ? Priority::bulk : Priority::interactive;
            transcriptions[i] = transcriber_->transcribe(batch[i].source, config, pace, priority);
            return GenerationHandle(transcriptions[i]->channel());
        };
    };
    std::vector<Outcome<Transcript>> outcomes;
    for (const auto& outcome : deliver({batch.size(), prepare, streamers, return_exceptions}, get_tokenizer())) {
        if (const auto* reply = std::get_if<GenerationResult>(&outcome))
            outcomes.emplace_back(transcriptions[outcomes.size()]->transcript(*reply));
        else
            outcomes.emplace_back(std::get<std::exception_ptr>(outcome));
    }
    return outcomes;
}

SegmentStream ASRPipeline::stream(const AudioInput& audio, const Config& config) {
    const auto transcription = transcriber_->transcribe(audio.source, resolve(config), Pace::kWindows);
    return {GenerationHandle(transcription->channel()), std::make_unique<SegmentSource>(transcription)};
}

TranscriptionHandle ASRPipeline::submit(const AudioInput& audio, const Config& config, bool streamed) {
    return TranscriptionHandle(
        transcriber_->transcribe(audio.source, resolve(config), streamed ? Pace::kTokens : Pace::kWhole));
}

Transcript ASRPipeline::align(const AudioInput& audio, std::string_view text, const Config& config) {
    const auto script = std::make_shared<Script>(text);
    WhisperGenerationConfig resolved = resolve(config);
    if (resolved.channels == ChannelChoice(Channels::split))
        throw std::invalid_argument("a script has one order, so align takes the mix of the channels, or one of them");
    if (resolved.task != "transcribe")
        throw std::invalid_argument("align needs a script in the language that is spoken");
    resolved.word_timestamps = true;
    const Transcript heard = TranscriptionHandle(transcriber_->transcribe(audio.source, resolved, Pace::kWhole,
                                                                          Priority::interactive, script))
                                 .result();
    if (heard.status != GenerationStatus::FINISHED) throw Error("the pipeline was closed during the alignment");
    return script->align(heard, resolved.start);
}

LiveTranscriber ASRPipeline::live(const Config& config, const LiveOptions& options) {
    const WhisperGenerationConfig resolved = resolve(config);
    router().preload(resolved, /*live=*/true);
    return transcriber_->listen(resolved, options);
}

void ASRPipeline::preload(const Config& config) {
    router().preload(resolve(config), /*live=*/false);
}

void ASRPipeline::load_speaker_models(const std::filesystem::path& segmentation,
                                      const std::filesystem::path& embedding) {
    router().require_open();
    transcriber_->set_speaker_networks(load_speaker_networks(segmentation, embedding, options_));
}

WhisperGenerationConfig ASRPipeline::resolve(const Config& config) const {
    router().require_open();
    if (config) validate(*config);
    WhisperGenerationConfig resolved = config ? *config : get_generation_config();
    if (resolved.vad_threshold == 0) resolved.vad_threshold.reset();  // either way everything is speech
    return resolved;
}

void ASRPipeline::validate(const WhisperGenerationConfig& config) const {
    config.validate();
    router().validate(config);
}

WhisperGenerationConfig ASRPipeline::get_generation_config() const {
    const std::lock_guard lock(config_mutex_);
    return config_;
}

void ASRPipeline::set_generation_config(const WhisperGenerationConfig& config) {
    validate(config);
    const std::lock_guard lock(config_mutex_);
    config_ = config;
}

Tokenizer ASRPipeline::get_tokenizer() const {
    return router().tokenizer();
}

std::vector<std::string> ASRPipeline::get_languages() const {
    return router().languages();
}

ModelRouter& ASRPipeline::router() const {
    return *transcriber_->router;
}

PipelineMetrics ASRPipeline::get_metrics() const {
    PipelineMetrics metrics = router().metrics();
    metrics.requests = transcriber_->requests.count_open();
    metrics.live_lag = transcriber_->live_lag();
    return metrics;
}

Description ASRPipeline::describe() const {
    return router().describe();
}

void ASRPipeline::close() {
    transcriber_->requests.cancel();
    transcriber_->set_speaker_networks(nullptr);
    router().close();
}

}  // namespace vinostream
