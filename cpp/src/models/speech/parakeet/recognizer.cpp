#include "models/speech/parakeet/recognizer.hpp"

#include <algorithm>

#include "models/speech/parakeet/splice.hpp"
#include "platform/event_loop.hpp"
#include "speech/languages.hpp"
#include "speech/routing.hpp"
#include "stream/handle.hpp"

namespace vinostream::parakeet {
namespace {

/// No config names them, but the vocabulary tells the published ones apart. A model with another is taken on trust.
std::vector<std::string> languages_of(const Tokenizer& tokenizer) {
    if (tokenizer.find_token("<|predict_lang|>") && tokenizer.find_token("ж") && tokenizer.find_token("λ"))
        return {kParakeetLanguages.begin(), kParakeetLanguages.end()};
    bool ascii = true;
    for (Token token = 0; std::cmp_less(token, tokenizer.get_vocab_size()); ++token)
        for (const unsigned char byte : tokenizer.token_bytes(token)) ascii &= byte < 0x80;
    if (ascii) return {"en"};
    std::vector<std::string> all;
    for (const LanguageName& language : whisper_languages()) all.emplace_back(language.code);
    return all;
}

/// The model has no words at all for a third of the short clips that begin or end in mid-sentence. It finds most of
/// them once they fade in and out of this much silence.
constexpr std::size_t kSilenceFrames = 192, kFadeSamples = 10 * kFrameSamples;

std::vector<float> set_in_silence(std::span<const float> samples, std::size_t margin) {
    std::vector<float> padded(samples.size() + 2 * margin);
    for (std::size_t i = 0; i < samples.size(); ++i) {
        const float gain = static_cast<float>(std::min({i, samples.size() - 1 - i, kFadeSamples})) / kFadeSamples;
        padded[margin + i] = samples[i] * gain * gain;
    }
    return padded;
}

class ParakeetRecognizer final : public Recognizer {
public:
    ParakeetRecognizer(std::unique_ptr<Model> model, const Tokenizer& own, const std::optional<Tokenizer>& spelling,
                       const std::vector<std::string>& languages, const SchedulerConfig& config)
        : Recognizer(spelling.value_or(own), languages, languages.size() > 1),
          own_(own),
          respells_(spelling.has_value()),
          topology_(model->topology()),
          front_end_(model->front_end()),
          description_(model->describe()),
          engine_(std::move(model),
                  {std::min(config.max_num_batched_tokens.value_or(SIZE_MAX), kStepFrames), config.max_num_seqs}) {
        engine_.start();
    }

    Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context) override {
        const std::size_t room = (Conformer::kMaxMelFrames - std::min(clip.size(), Conformer::kMaxMelFrames)) / 2;
        const std::size_t lead = context.second_look ? std::min(kSilenceFrames, room) / front_end_.factor : 0;
        const std::size_t margin = lead * front_end_.factor * kFrameSamples;
        Utterance utterance = lead ? front_end_(set_in_silence(clip.samples, margin)) : front_end_(clip.samples);
        auto encoded = std::make_unique<Encoded>(*this, std::make_shared<Utterance>(std::move(utterance)), lead);
        encoded->clip = std::move(clip);
        encoded->context = std::move(context);
        co_await encoded->encode();
        co_return encoded;
    }

    void validate(const WhisperGenerationConfig& config) const override {
        if (const auto option = whisper_only_option(config))
            throw std::invalid_argument("Parakeet cannot honour " + *option +
                                        ": use a Whisper model, such as openai/whisper-small");
    }

    PipelineMetrics metrics() const override { return engine_.metrics(); }
    void require_open() const override { engine_.require_open(); }
    void close() override { engine_.close(); }
    Description describe() const override { return description_; }

private:
    class Encoded final : public EncodedClip {
    public:
        Encoded(ParakeetRecognizer& owner, std::shared_ptr<Utterance> utterance, std::size_t lead)
            : owner_(owner), utterance_(std::move(utterance)), lead_(lead) {}

        Async<> encode() {
            if (utterance_->frames == 0) co_return;
            const auto channel = std::make_shared<Channel<Emission>>();
            Async<> encoding = run(channel, std::make_unique<Encoding>(channel, context.priority, utterance_));
            co_await encoding;
        }

        Async<Attempt> decode(DecodeOptions options) override {
            const auto channel = std::make_shared<Channel<Emission>>();
            GreedySearch search(owner_.topology_, owner_.own_, Hotwords(options.config.hotwords), utterance_->values,
                                utterance_->frames);
            Async<> decoding =
                run(channel, std::make_unique<Decoding>(channel, context.priority, utterance_, std::move(search)));
            co_await decoding;
            heard_.clear();
            for (const Emission& emission : channel->read()) add(emission);

            Attempt attempt{options.prefix.tokens, options.prefix.log_probs};
            const std::size_t forced = attempt.tokens.size(), most = options.config.max_new_tokens.value_or(SIZE_MAX);
            const std::size_t prefix_end = options.prefix_end / owner_.front_end_.factor;
            if (forced > 0) heard_ = splice(owner_.tokenizer, attempt.tokens, prefix_end, heard_);
            const std::span<const Emission> fresh = std::span(heard_).subspan(forced);
            attempt.capped = fresh.size() > most;
            for (const Emission& emission : fresh.first(std::min(fresh.size(), most))) {
                attempt.tokens.push_back(emission.token);
                attempt.log_probs.push_back(emission.log_prob);
            }
            co_return attempt;
        }

        /// The search has no randomness, so every attempt is a start of the last.
        Async<std::vector<TokenTime>> align(const DecodeOptions&, const Attempt& attempt) override {
            const std::size_t factor = owner_.front_end_.factor;
            std::vector<TokenTime> times;
            for (std::size_t i = 0; i < attempt.tokens.size(); ++i) {
                const Emission emission = i < heard_.size() ? heard_[i] : Emission{.frames = 1};
                const std::size_t begin = std::min(emission.frame * factor, clip.size() - 1);
                const std::size_t end = std::min(begin + emission.frames * factor, clip.size());
                times.push_back({{begin, end}, (begin + end) / 2});
            }
            co_return times;
        }

    private:
        /// Throws unless the task is completed.
        Async<> run(std::shared_ptr<Channel<Emission>> channel, std::unique_ptr<Task> task) {
            if (context.stop.stop_requested()) throw Interrupted{};
            channel->listen([news = news_](bool ended) {
                if (ended) news.notify();
                return true;
            });
            owner_.engine_.add(std::move(task));
            const Handle<Emission> handle(channel);
            while (!handle.is_finished()) co_await news_.wait(context.stop);
            if (handle.is_cancelled()) throw Interrupted{};
            handle.result();
        }

        void add(Emission emission) {
            emission.frame -= std::min(emission.frame, lead_);
            if (!owner_.respells_) return heard_.push_back(emission);
            for (const Token token : owner_.tokenizer.encode(owner_.own_.decode({&emission.token, 1}), false))
                heard_.push_back({token, emission.log_prob, emission.frame, emission.frames});
        }

        ParakeetRecognizer& owner_;
        const std::shared_ptr<Utterance> utterance_;
        /// The encoder's frames of silence before the clip.
        const std::size_t lead_;
        const Event news_;
        std::vector<Emission> heard_;
    };

    const Tokenizer own_;
    const bool respells_;
    const Topology topology_;
    const FrontEnd front_end_;
    const Description description_;
    Engine engine_;
};

}  // namespace

std::unique_ptr<Recognizer> make_recognizer(std::unique_ptr<Model> model, const Tokenizer& tokenizer,
                                            const std::optional<Tokenizer>& spelling, const SchedulerConfig& config) {
    return std::make_unique<ParakeetRecognizer>(std::move(model), tokenizer.keeping_leading_space(), spelling,
                                                languages_of(tokenizer), config);
}

}  // namespace vinostream::parakeet
