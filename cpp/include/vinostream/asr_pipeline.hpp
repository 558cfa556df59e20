#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "vinostream/asr_models.hpp"
#include "vinostream/audio.hpp"
#include "vinostream/live_transcriber.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/scheduler_config.hpp"
#include "vinostream/stream.hpp"
#include "vinostream/streamer.hpp"
#include "vinostream/transcript.hpp"
#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {

class ModelRouter;
class Transcriber;
class Transcription;

/// What a pipeline takes as audio: samples at 16 kHz, or a source of them.
struct AudioInput {
    AudioInput(std::vector<float> samples) : source(make_audio_source(std::move(samples))) {}
    template <std::derived_from<AudioSource> Derived>
    AudioInput(std::shared_ptr<Derived> audio) : source(std::move(audio)) {}

    std::shared_ptr<AudioSource> source;
};

/// A handle whose result is a transcript. `read` gives the text a window at a time.
class TranscriptionHandle : public GenerationHandle {
public:
    explicit TranscriptionHandle(std::shared_ptr<Transcription> transcription);

    Transcript result(Timeout timeout = {}) const;
    /// The transcript that ends where `reply`, a result of this request, does.
    Transcript transcript_of(const GenerationResult& reply) const;

private:
    std::shared_ptr<Transcription> transcription_;
};

using SegmentStream = Stream<Segment, Transcript>;

/// Speech to text with Parakeet or Whisper, for audio of any length. Any thread may use it, and all requests share its
/// batches.
class ASRPipeline {
public:
    /// Without one, a request takes `get_generation_config()`.
    using Config = std::optional<WhisperGenerationConfig>;

    explicit ASRPipeline(const std::filesystem::path& folder, const ModelOptions& options = {},
                         const SchedulerConfig& scheduler_config = {});
    /// Chooses a model for each stretch of speech, by its language and the options.
    explicit ASRPipeline(const ASRModelProvider& provider, const ModelOptions& options = {},
                         const SchedulerConfig& scheduler_config = {});
    virtual ~ASRPipeline();

    /// A streamer gets a clip of up to 30 s token by token, and longer audio a window at a time.
    Transcript generate(const AudioInput& audio, const Config& config = {}, const Streamer& streamer = {});
    /// There is one streamer for each input, or none at all.
    std::vector<Transcript> generate(const std::vector<AudioInput>& batch, const Config& config = {},
                                     const std::vector<Streamer>& streamers = {});
    /// The same with a config for each input, or none. With `return_exceptions`, an input that fails spoils no other.
    std::vector<Outcome<Transcript>> generate_batch(const std::vector<AudioInput>& batch,
                                                    const std::vector<WhisperGenerationConfig>& configs,
                                                    const std::vector<Streamer>& streamers, bool return_exceptions);
    SegmentStream stream(const AudioInput& audio, const Config& config = {});
    /// With `streamed`, the handle gets its tokens as early as a streamer would.
    TranscriptionHandle submit(const AudioInput& audio, const Config& config = {}, bool streamed = false);
    /// A transcript of exactly this text, with the times at which its words are spoken. What nobody says, and speech
    /// that the text lacks, get a warning. Throws `std::invalid_argument` for the text of another recording.
    Transcript align(const AudioInput& audio, std::string_view text, const Config& config = {});
    LiveTranscriber live(const Config& config = {}, const LiveOptions& options = {});

    /// A pipeline that chooses loads the model that such a request most likely needs now, and not during the request.
    void preload(const Config& config = {});
    /// For `diarize`: the ONNX files of pyannote's segmentation 3.0, and of a speaker-embedding model by 3D-Speaker or
    /// WeSpeaker. Requests that have begun keep those that they had.
    void load_speaker_models(const std::filesystem::path& segmentation, const std::filesystem::path& embedding);
    /// Throws `std::invalid_argument` if this model cannot honour `config`.
    void validate(const WhisperGenerationConfig& config) const;
    WhisperGenerationConfig get_generation_config() const;
    void set_generation_config(const WhisperGenerationConfig& config);
    /// In a pipeline that chooses, it decodes the tokens of every model that has been loaded.
    Tokenizer get_tokenizer() const;
    /// The codes that `language` may be.
    std::vector<std::string> get_languages() const;
    /// `requests` counts recordings. The other counts are of their windows.
    PipelineMetrics get_metrics() const;
    Description describe() const;
    /// Cancels every request and frees the model.
    void close();

protected:
    ASRPipeline(std::shared_ptr<ModelRouter> router, const ModelOptions& options);

private:
    ModelRouter& router() const;
    WhisperGenerationConfig resolve(const Config& config) const;

    const ModelOptions options_;
    std::shared_ptr<Transcriber> transcriber_;
    mutable std::mutex config_mutex_;
    WhisperGenerationConfig config_;
};

}  // namespace vinostream
