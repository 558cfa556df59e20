#include "models/speech/whisper/recognizer.hpp"

#include <algorithm>

#include "decoding/token_engine.hpp"
#include "kernels/logits.hpp"
#include "media/log_mel.hpp"
#include "models/speech/whisper/alignment.hpp"
#include "models/speech/whisper/rules.hpp"
#include "platform/event_loop.hpp"
#include "stream/reply_channel.hpp"

namespace vinostream {
namespace {

/// Its window is the conditioning of every request for the clip, so the clip is encoded once.
class WhisperClip final : public EncodedClip {
public:
    WhisperClip(TokenEngine& engine, const WhisperVocabulary& vocabulary, std::shared_ptr<AudioWindow> window,
                std::size_t alignment_heads)
        : engine_(engine), vocabulary_(vocabulary), window_(std::move(window)), heads_(alignment_heads) {}

    const std::shared_ptr<AudioWindow>& window() const { return window_; }

    Async<Detection> detect_in(std::shared_ptr<Conditioning> audio) {
        // The observer owns what it touches, since the step in flight outlives an interrupted request.
        const auto seen = std::make_shared<Detection>();
        RequestSpec spec = request({vocabulary_.start_of_transcript}, {});
        spec.conditioning = std::move(audio);
        spec.prefill_only = true;
        spec.observer = [seen, vocabulary = vocabulary_](std::size_t, std::span<const float> logits) {
            *seen = vocabulary.detection(logits);
        };
        co_await run(spec, context.stop, no_sink_);
        co_return *seen;
    }

    /// Cross-attention is masked to each part, so all of them cost one step of the decoder.
    Async<std::vector<Detection>> detect(std::vector<FrameRange> parts) override {
        std::vector<Async<Detection>> running;
        for (const FrameRange part : parts) {
            std::vector<bool> hidden(encoder_frames());
            for (std::size_t i = 0; i < hidden.size(); ++i) {
                const std::size_t frame = i * kFramesPerEncoderFrame;
                hidden[i] = frame < part.begin || frame >= part.end;
            }
            running.push_back(detect_in(window_->masked(hidden)));
        }
        co_return co_await all_of(std::move(running));
    }

    Async<Attempt> decode(DecodeOptions options) override {
        const WhisperGenerationConfig& config = options.config;
        const Attempt& before = options.prefix;
        const double temperature = options.temperature;
        const std::vector<Token> prompt = vocabulary_.prompt(config, options.language.value());
        const std::size_t start = prompt.size();
        const std::size_t room = vocabulary_.context - std::min(vocabulary_.context, start + before.tokens.size());
        Attempt attempt{before.tokens, before.log_probs, temperature};
        if (room == 0) co_return attempt;

        RequestSpec spec = request(prompt, before.tokens);
        spec.config.max_new_tokens = std::min(room, config.max_new_tokens.value_or(room));
        spec.processors = {std::make_shared<TextOnly>(vocabulary_, start)};
        const bool beams = config.num_beams > 1 && temperature == 0;
        const std::optional<double> loop_ratio = config.compression_ratio_threshold;
        if (temperature > 0) {
            spec.config.do_sample = true;
            spec.config.temperature = temperature;
            spec.config.rng_seed = config.rng_seed;
        } else if (beams) {
            spec.config.num_beams = config.num_beams;
            spec.config.length_penalty = config.length_penalty;
        }
        // Beams write over each other's attention, so their loops are found afterwards.
        if (loop_ratio && !beams)
            spec.processors.push_back(
                std::make_shared<EndLoops>(vocabulary_.end_of_text, start, *loop_ratio, focus(start)));

        const auto no_text = std::make_shared<float>(0);
        if (before.tokens.empty()) {
            spec.observe_from = start - 1;
            spec.observer = [no_text, vocabulary = vocabulary_](std::size_t, std::span<const float> logits) {
                *no_text = vocabulary.no_text(logits);
            };
        }

        attended_.clear();
        const GenerationResult reply = co_await run(spec, context.stop, options.sink);
        attempt.tokens.insert(attempt.tokens.end(), reply.tokens.begin(), reply.tokens.end());
        attempt.log_probs.insert(attempt.log_probs.end(), reply.log_probs.begin(), reply.log_probs.end());
        attempt.no_text = *no_text;
        const bool ran_out = reply.finish_reason == GenerationFinishReason::LENGTH;
        attempt.capped = ran_out && reply.tokens.size() == config.max_new_tokens;
        if (!beams && !ran_out) attended_ = request(prompt, attempt.tokens).prompt;
        if (loop_ratio) {
            co_await attend(prompt, attempt.tokens);
            attempt.loop = find_loop(attempt.tokens, *loop_ratio, focus(start));
        }
        co_return attempt;
    }

    Async<std::vector<TokenTime>> align(const DecodeOptions& options, const Attempt& attempt) override {
        const std::vector<Token> prompt = vocabulary_.prompt(options.config, options.language.value());
        co_await attend(prompt, attempt.tokens);

        // A token is chosen at the position before its own. The row after the last takes the audio that follows the
        // text.
        std::vector<std::vector<float>> attention;
        const std::size_t spoken = std::min(attempt.tokens.size(), attempt.loop.value_or(attempt.tokens.size()));
        for (std::size_t i = 0; i <= spoken; ++i) {
            const std::size_t position = std::min(prompt.size() + i, attended_.size()) - 1;
            attention.push_back(mean_attention(window_->alignment_scores(position), heads_, encoder_frames()));
        }
        std::vector<TokenTime> times = vinostream::align(attention);
        // The repeats of a loop were never said, so they take no audio of their own.
        times.pop_back();
        times.resize(attempt.tokens.size(), TokenTime(times.back()));
        co_return times;
    }

private:
    RequestSpec request(std::vector<Token> prompt, std::span<const Token> text) const {
        prompt.insert(prompt.end(), text.begin(), text.end());
        // A token that came from the prefix cache would leave no attention in the window.
        RequestSpec spec{.prompt = std::move(prompt),
                         .conditioning = window_,
                         .use_prefix_cache = false,
                         .priority = context.priority};
        spec.config.eos_token_id = {vocabulary_.end_of_text};
        return spec;
    }

    Async<GenerationResult> run(const RequestSpec& spec, std::stop_token stop, const TokenSink& sink) {
        if (stop.stop_requested()) throw Interrupted{};
        const GenerationHandle handle = engine_.add(spec);
        const Event news;
        handle.channel()->listen([news, every_step = sink != nullptr](bool ended) {
            if (ended || every_step) news.notify();
            return true;
        });
        for (bool ended = false; !ended;) {
            co_await news.wait(stop);
            ended = handle.is_finished();
            if (handle.is_cancelled()) throw Interrupted{};
            if (!sink) continue;
            for (const GenerationOutput& output : handle.channel()->read())
                for (std::size_t i = 0; i < output.tokens.size(); ++i) sink(output.tokens[i], output.log_probs[i]);
        }
        co_return handle.result();
    }

    /// Sees to it that the window's attention is that of these tokens. No stop interrupts it.
    Async<> attend(const std::vector<Token>& prompt, std::span<const Token> text) {
        RequestSpec spec = request(prompt, text);
        spec.prompt.resize(std::min(spec.prompt.size(), vocabulary_.context - 1));
        if (std::ranges::mismatch(spec.prompt, attended_).in1 == spec.prompt.end()) co_return;
        spec.prefill_only = true;
        attended_ = spec.prompt;
        co_await run(spec, std::stop_token(), no_sink_);
    }

    Focus focus(std::size_t start) const {
        return [window = window_, heads = heads_, frames = encoder_frames(), start](std::size_t index) {
            return kernels::argmax(mean_attention(window->alignment_scores(start + index - 1), heads, frames));
        };
    }

    std::size_t encoder_frames() const { return (clip.size() + kFramesPerEncoderFrame - 1) / kFramesPerEncoderFrame; }

    TokenEngine& engine_;
    const WhisperVocabulary& vocabulary_;
    const std::shared_ptr<AudioWindow> window_;
    const std::size_t heads_;
    const TokenSink no_sink_;
    /// The tokens whose attention the window holds.
    std::vector<Token> attended_;
};

class WhisperRecognizer final : public Recognizer {
public:
    WhisperRecognizer(const std::shared_ptr<SpeechModel>& model, WhisperVocabulary vocabulary,
                      const SchedulerConfig& config)
        : Recognizer(vocabulary.tokenizer, vocabulary.languages, vocabulary.multilingual),
          vocabulary_(std::move(vocabulary)),
          log_mel_(model->mel_bins()),
          model_(model),
          engine_(model, tokenizer, config) {
        engine_.start();
    }

    Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context) override {
        std::unique_ptr<WhisperClip> encoded = prepare(clip);
        encoded->clip = std::move(clip);
        encoded->context = std::move(context);
        encoded->detection = co_await encoded->detect_in(encoded->window());
        co_return encoded;
    }

    void validate(const WhisperGenerationConfig& config) const override {
        if (config.task == "translate" && !multilingual)
            throw std::invalid_argument(
                "task \"translate\" needs a multilingual model, and this one is for English only");
        engine_.validate({vocabulary_.prompt(config, 0), {.num_beams = config.num_beams}});
    }

    std::size_t prompt_size(const WhisperGenerationConfig& config) const override {
        return vocabulary_.prompt(config, 0).size();
    }
    bool is_generative(const WhisperGenerationConfig&, std::optional<std::size_t>) const override { return true; }
    PipelineMetrics metrics() const override { return engine_.metrics(); }
    void require_open() const override { engine_.require_open(); }
    void close() override { engine_.close(); }
    Description describe() const override { return engine_.describe(); }

private:
    std::unique_ptr<WhisperClip> prepare(const Clip& clip) {
        const std::shared_ptr<SpeechModel> model = model_.lock();
        if (!model) throw Interrupted{};
        const std::size_t frames = (clip.samples.size() + kFrameSamples - 1) / kFrameSamples;
        auto window = model->make_window(log_mel_(clip.samples, model->padded_frames(frames)));
        return std::make_unique<WhisperClip>(engine_, vocabulary_, std::move(window), model->alignment_heads());
    }

    const WhisperVocabulary vocabulary_;
    const LogMel log_mel_;
    /// The engine owns the model, so that closing it frees the weights.
    const std::weak_ptr<SpeechModel> model_;
    TokenEngine engine_;
};

}  // namespace

std::unique_ptr<Recognizer> make_whisper_recognizer(const std::shared_ptr<SpeechModel>& model,
                                                    const std::filesystem::path& folder,
                                                    const SchedulerConfig& config) {
    return std::make_unique<WhisperRecognizer>(model, WhisperVocabulary(folder, Tokenizer(folder), model->info()),
                                               config);
}

}  // namespace vinostream
