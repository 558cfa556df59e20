#include "vinostream/text2speech_pipeline.hpp"

#include "models/voice/kokoro.hpp"
#include "models/voice/piper.hpp"
#include "stream/call.hpp"
#include "stream/handle.hpp"
#include "text/utf8.hpp"
#include "voice/synthesizer.hpp"

namespace vinostream {
namespace {

Speech joined_speech(std::size_t sample_rate, const Settled<Speech>& settled) {
    Speech whole{.sample_rate = sample_rate, .status = settled.status, .perf_metrics = settled.perf_metrics};
    for (const Speech& item : settled.items) whole.append(item);
    return whole;
}

SpeechHandle handle_of(std::shared_ptr<Channel<Speech>> channel, std::size_t sample_rate) {
    return SpeechHandle(std::move(channel), std::bind_front(joined_speech, sample_rate));
}

std::size_t speaker_of(const SpeechGenerationConfig& config, const VoiceInfo& voice) {
    constexpr std::size_t kMostListed = 8;
    const std::vector<std::string>& speakers = voice.speakers;
    const auto* name = std::get_if<std::string>(&config.speaker);
    const auto* number = std::get_if<std::size_t>(&config.speaker);
    const std::size_t speaker = name     ? std::ranges::find(speakers, *name) - speakers.begin()
                                : number ? *number
                                         : voice.default_speaker;
    if (speaker < speakers.size() || (speaker == 0 && !name)) return speaker;

    std::string known = speakers.empty() ? "only one" : std::to_string(speakers.size()) + ", numbered from 0 and named";
    for (std::size_t i = 0; i < std::min(speakers.size(), kMostListed); ++i)
        known += (i ? ", '" : " '") + speakers[i] + "'";
    throw std::invalid_argument("there is no speaker " + (name ? "'" + *name + "'" : std::to_string(speaker)) +
                                ": this voice has " + known + (speakers.size() > kMostListed ? " and so on" : ""));
}

void check_speed(double speed) {
    if (!(speed >= 0.25 && speed <= 4)) throw std::invalid_argument("speed must be between 0.25 and 4");
}

SpeechSettings settings_of(const SpeechGenerationConfig& config, const Voice& voice) {
    check_speed(config.speed);
    const std::size_t speaker = speaker_of(config, voice.info);
    return {{voice.language_of(speaker).starts_with("en"), config.markdown, Lexicon(config.pronunciations)},
            {config.speed, speaker, config.rng_seed},
            config.keep_samples};
}

/// With a user's own phonemes between slashes again.
std::string spoken_text(const Phrase& phrase) {
    std::string text;
    bool in_phonemes = false;
    for (const char32_t code : utf8::decode(PhraseText(phrase).text())) {
        if (std::exchange(in_phonemes, code >= kGivenPhonemes) != (code >= kGivenPhonemes)) text += '/';
        if (code != ' ' || (!text.empty() && text.back() != ' ')) utf8::append(text, code % kGivenPhonemes);
    }
    return text;
}

}  // namespace

void SpeechGenerationConfig::validate() const {
    check_speed(speed);
    Lexicon{pronunciations};
}

template class Handle<Speech, Speech>;

Text2SpeechPipeline::Text2SpeechPipeline(const std::filesystem::path& voice, const ModelOptions& options)
    : Text2SpeechPipeline(
          std::make_shared<Synthesizer>((is_kokoro(voice) ? load_kokoro : load_piper_voice)(voice, options))) {
    synthesizer_->engine->start();
}

Text2SpeechPipeline::Text2SpeechPipeline(std::shared_ptr<Synthesizer> synthesizer)
    : synthesizer_(std::move(synthesizer)) {}

Text2SpeechPipeline::~Text2SpeechPipeline() {
    close();
}

Speech Text2SpeechPipeline::generate(const TextFeed& text, const Config& config, const SpeechStreamer& streamer) {
    return std::move(generate(std::vector{text}, config, std::vector{streamer}).front());
}

std::vector<Speech> Text2SpeechPipeline::generate(const std::vector<TextFeed>& batch, const Config& config,
                                                  const std::vector<SpeechStreamer>& streamers) {
    const std::vector configs(batch.size(), config.value_or(get_generation_config()));
    return results_of(generate_batch(batch, configs, streamers, false));
}

std::vector<Outcome<Speech>> Text2SpeechPipeline::generate_batch(const std::vector<TextFeed>& batch,
                                                                 const std::vector<SpeechGenerationConfig>& configs,
                                                                 const std::vector<SpeechStreamer>& streamers,
                                                                 bool return_exceptions) {
    const auto prepare = [&](std::size_t i) {
        require_one_each("generation_config", configs.size(), batch.size());
        const auto settings =
            settings_of(configs.empty() ? get_generation_config() : configs[i], *synthesizer_->voice());
        if (!settings.keeps_samples) throw std::invalid_argument("keep_samples can be off only for stream and submit");
        return [&, i, settings] {
            const Priority priority = batch.size() > 1 ? Priority::bulk : Priority::interactive;
            return handle_of(synthesizer_->speak(batch[i], settings, priority), sample_rate());
        };
    };
    using SpeechCall = BasicCall<SpeechHandle, SpeechStreamer>;
    const SpeechCall call{batch.size(), prepare, streamers, return_exceptions};
    std::vector<std::shared_ptr<BasicStreamer<Speech>>> objects;
    for (const SpeechStreamer& each : streamers) objects.push_back(each.streamer);
    return RunningCall<SpeechCall, BasicStreamer<Speech>, HandleDelivery<Speech, Speech>>(call, std::move(objects))
        .run();
}

SpeechStream Text2SpeechPipeline::stream(const TextFeed& text, const Config& config) {
    return submit(text, config).stream();
}

SpeechHandle Text2SpeechPipeline::submit(const TextFeed& text, const Config& config) {
    SpeechSettings settings = settings_of(config.value_or(get_generation_config()), *synthesizer_->voice());
    return handle_of(synthesizer_->speak(text, std::move(settings), Priority::interactive), sample_rate());
}

std::vector<Pronunciation> Text2SpeechPipeline::pronounce(const std::string& text, const Config& config) const {
    if (!utf8::is_valid(text)) throw std::invalid_argument("the text is not valid UTF-8");
    const std::shared_ptr<const Voice> voice = synthesizer_->voice();
    SpeechSettings settings = settings_of(config.value_or(get_generation_config()), *voice);
    Phraser phraser(std::move(settings.reading));
    phraser.write(text);
    phraser.flush();
    std::vector<Pronunciation> phrases;
    for (std::set<std::string> unknown; phraser.has_phrase();) {
        const Phrase phrase = phraser.take();
        Pronunciation& read = phrases.emplace_back(Pronunciation{spoken_text(phrase)});
        for (PhonemeRun& run : vinostream::pronounce(phrase, *voice, settings.prosody, unknown)) {
            for (const char32_t code : run.phonemes) utf8::append(read.phonemes, code);
            read.ids.push_back(std::move(run.ids));
        }
    }
    return phrases;
}

std::size_t Text2SpeechPipeline::sample_rate() const {
    return synthesizer_->info.sample_rate;
}

const std::string& Text2SpeechPipeline::language() const {
    return synthesizer_->info.language;
}

const std::vector<std::string>& Text2SpeechPipeline::speakers() const {
    return synthesizer_->info.speakers;
}

void Text2SpeechPipeline::validate(const SpeechGenerationConfig& config) const {
    settings_of(config, *synthesizer_->voice());
}

SpeechGenerationConfig Text2SpeechPipeline::get_generation_config() const {
    const std::lock_guard lock(config_mutex_);
    return config_;
}

void Text2SpeechPipeline::set_generation_config(const SpeechGenerationConfig& config) {
    validate(config);
    const std::lock_guard lock(config_mutex_);
    config_ = config;
}

PipelineMetrics Text2SpeechPipeline::get_metrics() const {
    return synthesizer_->engine->metrics();
}

Description Text2SpeechPipeline::describe() const {
    return synthesizer_->info.description;
}

void Text2SpeechPipeline::close() {
    synthesizer_->engine->close();
}

}  // namespace vinostream
