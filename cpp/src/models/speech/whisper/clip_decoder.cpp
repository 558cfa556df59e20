#include "models/speech/whisper/clip_decoder.hpp"

#include <algorithm>
#include <numeric>

#include "engine/doorbell.hpp"
#include "kernels/logits.hpp"

namespace vinostream {

float Attempt::mean_log_prob() const {
    return std::accumulate(log_probs.begin(), log_probs.end(), 0.0F) /
           static_cast<float>(std::max<std::size_t>(log_probs.size(), 1));
}

void Attempt::keep_first(std::size_t count) {
    tokens.resize(count);
    log_probs.resize(count);
}

ClipDecoder::ClipDecoder(Recognizer& recognizer, Clip clip, std::stop_token stop)
    : recognizer_(recognizer),
      clip_(std::move(clip)),
      stop_(std::move(stop)),
      window_(recognizer.make_window(clip_.samples)) {
    // The observer owns what it touches, since the step in flight outlives an interrupted request.
    const auto seen = std::make_shared<Detection>();
    RequestSpec spec = request({vocabulary().start_of_transcript}, {});
    spec.prefill_only = true;
    spec.observer = [seen, vocabulary = vocabulary()](std::size_t, std::span<const float> logits) {
        *seen = vocabulary.detection(logits);
    };
    run(std::move(spec), stop_);
    detection_ = *seen;
}

Attempt ClipDecoder::decode(const WhisperGenerationConfig& config, std::size_t language, double temperature,
                            const Attempt& before, const TokenSink& sink) {
    const std::vector<Token> prompt = vocabulary().prompt(config, language);
    const std::size_t start = prompt.size();
    const std::size_t room = vocabulary().context - std::min(vocabulary().context, start + before.tokens.size());
    Attempt attempt{before.tokens, before.log_probs, temperature};
    if (room == 0) return attempt;

    RequestSpec spec = request(prompt, before.tokens);
    spec.config.max_new_tokens = std::min(room, config.max_new_tokens.value_or(room));
    spec.processors = {std::make_shared<TextOnly>(vocabulary(), start)};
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
            std::make_shared<EndLoops>(vocabulary().end_of_text, start, *loop_ratio, focus(start)));

    attended_.clear();
    const GenerationResult reply = run(std::move(spec), stop_, sink);
    attempt.tokens.insert(attempt.tokens.end(), reply.tokens.begin(), reply.tokens.end());
    attempt.log_probs.insert(attempt.log_probs.end(), reply.log_probs.begin(), reply.log_probs.end());
    const bool ran_out = reply.finish_reason == GenerationFinishReason::LENGTH;
    attempt.capped = ran_out && reply.tokens.size() == config.max_new_tokens;
    if (!beams && !ran_out) attended_ = request(prompt, attempt.tokens).prompt;
    if (loop_ratio) {
        attend(prompt, attempt.tokens);
        attempt.loop = find_loop(attempt.tokens, *loop_ratio, focus(start));
    }
    return attempt;
}

std::vector<TimedWord> ClipDecoder::words_of(const WhisperGenerationConfig& config, std::size_t language,
                                             const Attempt& attempt) {
    std::vector<TimedWord> words = split_words(vocabulary().tokenizer, attempt.tokens, attempt.log_probs);
    if (words.empty()) return words;
    const std::vector<Token> prompt = vocabulary().prompt(config, language);
    attend(prompt, attempt.tokens);

    // A token is chosen at the position before its own. The row after the last takes the audio that follows the text.
    std::vector<std::vector<float>> attention;
    const std::size_t spoken = std::min(attempt.tokens.size(), attempt.loop.value_or(attempt.tokens.size()));
    for (std::size_t i = 0; i <= spoken; ++i) {
        const std::size_t position = std::min(prompt.size() + i, attended_.size()) - 1;
        attention.push_back(
            mean_attention(window_->alignment_scores(position), recognizer_.alignment_heads(), encoder_frames()));
    }
    std::vector<TokenTime> times = align(attention);
    // The repeats of a loop were never said, so they take no audio of their own.
    times.pop_back();
    times.resize(attempt.tokens.size(), TokenTime(times.back()));
    time_words(words, times, clip_);
    return words;
}

RequestSpec ClipDecoder::request(std::vector<Token> prompt, std::span<const Token> text) const {
    prompt.insert(prompt.end(), text.begin(), text.end());
    // A token that came from the prefix cache would leave no attention in the window.
    RequestSpec spec{.prompt = std::move(prompt), .conditioning = window_, .use_prefix_cache = false};
    spec.config.eos_token_id = {vocabulary().end_of_text};
    return spec;
}

GenerationResult ClipDecoder::run(RequestSpec spec, const std::stop_token& stop, const TokenSink& sink) {
    if (stop.stop_requested()) throw Interrupted{};
    const GenerationHandle handle = recognizer_.engine().add(std::move(spec));
    Doorbell bell;
    bell.watch(*handle.channel(), sink != nullptr);
    const std::stop_callback wake(stop, [&] { bell.ring(); });
    for (bool ended = false; !ended;) {
        bell.wait();
        ended = handle.is_finished();
        if (stop.stop_requested() || handle.is_cancelled()) throw Interrupted{};
        if (!sink) continue;
        for (const GenerationOutput& news : handle.channel()->read())
            for (std::size_t i = 0; i < news.tokens.size(); ++i) sink(news.tokens[i], news.log_probs[i]);
    }
    return handle.result();
}

void ClipDecoder::attend(const std::vector<Token>& prompt, std::span<const Token> text) {
    RequestSpec spec = request(prompt, text);
    spec.prompt.resize(std::min(spec.prompt.size(), vocabulary().context - 1));
    if (std::ranges::mismatch(spec.prompt, attended_).in1 == spec.prompt.end()) return;
    spec.prefill_only = true;
    attended_ = spec.prompt;
    run(std::move(spec), {});
}

Focus ClipDecoder::focus(std::size_t start) const {
    return
        [window = window_, heads = recognizer_.alignment_heads(), frames = encoder_frames(), start](std::size_t index) {
            return kernels::argmax(mean_attention(window->alignment_scores(start + index - 1), heads, frames));
        };
}

}  // namespace vinostream
