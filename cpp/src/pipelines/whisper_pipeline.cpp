#include "vinostream/whisper_pipeline.hpp"
#include "models/registry.hpp"
#include "speech/live_session.hpp"
#include "speech/long_audio.hpp"
#include "stream/delivery.hpp"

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
        return transcription_->transcript(channel().result_up_to(tokens_taken_, status));
    }

private:
    Channel& channel() const { return *transcription_->channel(); }

    std::shared_ptr<Transcription> transcription_;
    std::size_t taken_ = 0, tokens_taken_ = 0, published_ = 0;
};

}  // namespace

TranscriptionHandle::TranscriptionHandle(std::shared_ptr<Transcription> transcription)
    : GenerationHandle(transcription->channel()), transcription_(std::move(transcription)) {}

Transcript TranscriptionHandle::result(Timeout timeout) const {
    return transcript_of(GenerationHandle::result(timeout));
}

Transcript TranscriptionHandle::transcript_of(const GenerationResult& reply) const {
    return transcription_->transcript(reply);
}

WhisperPipeline::WhisperPipeline(const std::filesystem::path& folder, const ModelOptions& options,
                                 const SchedulerConfig& scheduler_config) {
    scheduler_config.validate();
    const std::shared_ptr<SpeechModel> model = load_speech_model(folder, options);
    recognizer_ = std::make_shared<Recognizer>(model, WhisperVocabulary(folder, Tokenizer(folder), model->info()),
                                               scheduler_config);
}

WhisperPipeline::~WhisperPipeline() {
    close();
}

Transcript WhisperPipeline::generate(const AudioInput& audio, const Config& config, const Streamer& streamer) {
    return generate(std::vector{audio}, config, std::vector{streamer}).front();
}

std::vector<Transcript> WhisperPipeline::generate(const std::vector<AudioInput>& batch, const Config& config,
                                                  const std::vector<Streamer>& streamers) {
    std::vector<TranscriptionHandle> handles;
    const auto submit_all = [&] {
        for (std::size_t i = 0; i < batch.size(); ++i)
            handles.push_back(submit(batch[i], config, i < streamers.size() && streamers[i]));
        return std::vector<GenerationHandle>(handles.begin(), handles.end());
    };
    std::vector<Transcript> transcripts;
    for (const GenerationResult& reply : deliver(batch.size(), submit_all, streamers, get_tokenizer()))
        transcripts.push_back(handles[transcripts.size()].transcript_of(reply));
    return transcripts;
}

SegmentStream WhisperPipeline::stream(const AudioInput& audio, const Config& config) {
    const auto transcription = start_transcription(recognizer_, audio.source, resolve(config), Pace::kWindows);
    return {GenerationHandle(transcription->channel()), std::make_unique<SegmentSource>(transcription)};
}

TranscriptionHandle WhisperPipeline::submit(const AudioInput& audio, const Config& config, bool streamed) {
    return TranscriptionHandle(
        start_transcription(recognizer_, audio.source, resolve(config), streamed ? Pace::kTokens : Pace::kWhole));
}

LiveTranscriber WhisperPipeline::live(const Config& config, const LiveOptions& options) {
    return LiveTranscriber(LiveSession::start(recognizer_, resolve(config), options));
}

WhisperGenerationConfig WhisperPipeline::resolve(const Config& config) const {
    recognizer_->engine().require_open();
    if (!config) return get_generation_config();
    validate(*config);
    return *config;
}

void WhisperPipeline::validate(const WhisperGenerationConfig& config) const {
    recognizer_->vocabulary().validate(config);
    RequestSpec trial{.prompt = {recognizer_->vocabulary().start_of_transcript}};
    trial.config.num_beams = config.num_beams;
    recognizer_->engine().validate(trial);
}

WhisperGenerationConfig WhisperPipeline::get_generation_config() const {
    const std::lock_guard lock(config_mutex_);
    return config_;
}

void WhisperPipeline::set_generation_config(const WhisperGenerationConfig& config) {
    validate(config);
    const std::lock_guard lock(config_mutex_);
    config_ = config;
}

Tokenizer WhisperPipeline::get_tokenizer() const {
    return recognizer_->vocabulary().tokenizer;
}

PipelineMetrics WhisperPipeline::get_metrics() const {
    return recognizer_->metrics();
}

Description WhisperPipeline::describe() const {
    return recognizer_->engine().describe();
}

void WhisperPipeline::close() {
    recognizer_->close();
}

}  // namespace vinostream
