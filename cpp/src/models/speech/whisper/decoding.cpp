#include "models/speech/whisper/decoding.hpp"

#include <algorithm>

#include "kernels/logits.hpp"
#include "models/speech/whisper/alignment.hpp"
#include "platform/event_loop.hpp"
#include "stream/reply_channel.hpp"

namespace vinostream {

WhisperDecoding::WhisperDecoding(TokenEngine& engine, const WhisperVocabulary& vocabulary,
                                 std::shared_ptr<AudioWindow> window, std::size_t frames, std::size_t alignment_heads,
                                 const ClipContext& context)
    : engine_(engine),
      vocabulary_(vocabulary),
      window_(std::move(window)),
      encoder_frames_((frames + kFramesPerEncoderFrame - 1) / kFramesPerEncoderFrame),
      heads_(alignment_heads),
      context_(context) {}

Async<Detection> WhisperDecoding::detect_in(std::shared_ptr<Conditioning> audio) {
    // The observer owns what it touches, since the step in flight outlives an interrupted request.
    const auto seen = std::make_shared<Detection>();
    RequestSpec spec = request({vocabulary_.start_of_transcript}, {});
    spec.conditioning = std::move(audio);
    spec.prefill_only = true;
    spec.observer = [seen, vocabulary = vocabulary_](std::size_t, std::span<const float> logits) {
        *seen = vocabulary.detection(logits);
    };
    co_await run(spec, context_.stop, no_sink_);
    co_return *seen;
}

Async<Detection> WhisperDecoding::detect(FrameRange part) {
    std::vector<bool> hidden(encoder_frames_);
    for (std::size_t i = 0; i < hidden.size(); ++i) {
        const std::size_t frame = i * kFramesPerEncoderFrame;
        hidden[i] = frame < part.begin || frame >= part.end;
    }
    return detect_in(window_->masked(hidden));
}

Async<Attempt> WhisperDecoding::decode(std::vector<Token> prompt, Attempt start, TokenSink sink) {
    const WhisperGenerationConfig& config = context_.config;
    Attempt attempt = std::move(start);
    const std::size_t room = vocabulary_.context - std::min(vocabulary_.context, prompt.size() + attempt.tokens.size());
    if (room == 0) co_return attempt;

    RequestSpec spec = request(prompt, attempt.tokens);
    spec.config.max_new_tokens = std::min(room, config.max_new_tokens.value_or(room));
    spec.processors = {std::make_shared<TextOnly>(vocabulary_, prompt.size())};
    const bool beams = config.num_beams > 1 && attempt.temperature == 0;
    const std::optional<double> loop_ratio = config.compression_ratio_threshold;
    if (attempt.temperature > 0) {
        spec.config.do_sample = true;
        spec.config.temperature = attempt.temperature;
        spec.config.rng_seed = config.rng_seed;
    } else if (beams) {
        spec.config.num_beams = config.num_beams;
        spec.config.length_penalty = config.length_penalty;
    }
    // Beams write over each other's attention, so their loops are found afterwards.
    if (loop_ratio && !beams)
        spec.processors.push_back(
            std::make_shared<EndLoops>(vocabulary_.end_of_text, prompt.size(), *loop_ratio, focus(prompt.size())));

    attended_.clear();
    const GenerationResult reply = co_await run(spec, context_.stop, sink);
    attempt.tokens.insert(attempt.tokens.end(), reply.tokens.begin(), reply.tokens.end());
    attempt.log_probs.insert(attempt.log_probs.end(), reply.log_probs.begin(), reply.log_probs.end());
    const bool ran_out = reply.finish_reason == GenerationFinishReason::LENGTH;
    attempt.capped = ran_out && reply.tokens.size() == config.max_new_tokens;
    if (!beams && !ran_out) attended_ = request(prompt, attempt.tokens).prompt;
    if (loop_ratio) {
        co_await attend(prompt, attempt.tokens);
        attempt.loop = find_loop(attempt.tokens, *loop_ratio, focus(prompt.size()));
    }
    co_return attempt;
}

Async<std::vector<TokenTime>> WhisperDecoding::align(std::vector<Token> prompt, const Attempt& attempt) {
    co_await attend(prompt, attempt.tokens);

    // A token is chosen at the position before its own. The row after the last takes the audio that follows the text.
    std::vector<std::vector<float>> attention;
    const std::size_t spoken = std::min(attempt.tokens.size(), attempt.loop.value_or(attempt.tokens.size()));
    for (std::size_t i = 0; i <= spoken; ++i) {
        const std::size_t position = std::min(prompt.size() + i, attended_.size()) - 1;
        attention.push_back(mean_attention(window_->alignment_scores(position), heads_, encoder_frames_));
    }
    std::vector<TokenTime> times = vinostream::align(attention);
    // The repeats of a loop were never said, so they take no audio of their own.
    times.pop_back();
    times.resize(attempt.tokens.size(), TokenTime(times.back()));
    co_return times;
}

RequestSpec WhisperDecoding::request(std::vector<Token> prompt, std::span<const Token> text) const {
    prompt.insert(prompt.end(), text.begin(), text.end());
    // A token that came from the prefix cache would leave no attention in the window.
    RequestSpec spec{
        .prompt = std::move(prompt), .conditioning = window_, .use_prefix_cache = false, .priority = context_.priority};
    spec.config.eos_token_id = {vocabulary_.end_of_text};
    return spec;
}

Async<GenerationResult> WhisperDecoding::run(const RequestSpec& spec, std::stop_token stop, const TokenSink& sink) {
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

Async<> WhisperDecoding::attend(const std::vector<Token>& prompt, std::span<const Token> text) {
    RequestSpec spec = request(prompt, text);
    spec.prompt.resize(std::min(spec.prompt.size(), vocabulary_.context - 1));
    if (std::ranges::mismatch(spec.prompt, attended_).in1 == spec.prompt.end()) co_return;
    spec.prefill_only = true;
    attended_ = spec.prompt;
    co_await run(spec, std::stop_token(), no_sink_);
}

Focus WhisperDecoding::focus(std::size_t start) const {
    return [window = window_, heads = heads_, frames = encoder_frames_, start](std::size_t index) {
        return kernels::argmax(mean_attention(window->alignment_scores(start + index - 1), heads, frames));
    };
}

}  // namespace vinostream
